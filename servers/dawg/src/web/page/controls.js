// The pieces that views are made of.

import { h } from "./dom.js";
import { act, isPending } from "./state.js";

/** @import { Child, Section } from "./types.d.ts" */
/** @typedef {Record<string, string>} Values */

/** Shows a section, or why it could not be read.
 * @template T @param {Section<T>} section @param {(content: T) => Child} view */
export function show(section, view) {
  if (!section) return h("p.muted.loading", null, "Loading…");
  return section.error === undefined ? view(/** @type {T} */ (section)) : problem(section.error);
}

/** @param {string} text */
export function problem(text) {
  return h("p.problem", { role: "alert" }, text);
}

/** @param {string} title @param {Child} tools @param {Child[]} body */
export function card(title, tools, ...body) {
  const head = h("header", null, h("h2", null, title), h("div.tools", null, tools));
  return h("section.card", { "data-key": title }, head, body);
}

/** @param {string} text @param {string} [tone] */
export function badge(text, tone = text) {
  return h("span.badge", { "data-tone": tone }, text);
}

/** A link to another site. Any address but a web page's is shown as text.
 * @param {string} url @param {Child} text */
export function outLink(url, text) {
  return /^https?:\/\//i.test(url) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, text) : text;
}

/** @param {string} iso */
export function time(iso) {
  const date = new Date(iso);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "short" });
  return h("time.muted", { datetime: iso }, text);
}

/** @param {string} text @param {() => unknown} onclick @param {string} [kind] */
export function button(text, onclick, kind = "plain") {
  return h(`button.${kind}`, { type: "button", onclick }, text);
}

/** A button that shows that it is waiting for its action. It keeps the focus meanwhile.
 * @param {string} text @param {string} action @param {Record<string, unknown>} details
 * @param {{kind?: string, then?: (reply: any) => void}} [options] */
export function actionButton(text, action, details, { kind = "plain", then } = {}) {
  const onclick = async () => {
    const reply = isPending(action, details) ? undefined : await act(action, details);
    if (reply) then?.(reply);
  };
  return h(`button.${kind}`, { type: "button", onclick, "aria-busy": `${isPending(action, details)}` }, text);
}

/** @param {string} label @param {Child} control @param {string} [help] */
export function field(label, control, help) {
  return h("label.field", null, h("span", null, label), control, help && h("small.muted", null, help));
}

/** @param {string} name @param {string | number} [value] @param {Record<string, unknown>} [more] */
export function input(name, value = "", more = {}) {
  return h("input", { name, value, autocomplete: "off", spellcheck: "false", ...more });
}

/** @param {string} name @param {string} [value] @param {Record<string, unknown>} [more] */
export function textArea(name, value = "", more = {}) {
  return h("textarea", { name, rows: 4, ...more }, value);
}

/** @param {string} name @param {Record<string, string>} labels @param {string} [value]
 * @param {(value: string) => unknown} [choose] Acts at once, in place of a form. */
export function select(name, labels, value, choose) {
  const options = Object.entries(labels).map(([key, label]) =>
    h("option", { value: key, selected: key === value }, label),
  );
  /** @param {Event & {target: HTMLSelectElement}} event */
  const onchange = (event) => choose?.(event.target.value);
  return h("select", { name, onchange: choose && onchange }, options);
}

/** @param {Child} label @param {boolean} checked @param {(checked: boolean) => unknown} set */
export function checkbox(label, checked, set) {
  /** @param {Event & {target: HTMLInputElement}} event */
  const onchange = (event) => set(event.target.checked);
  return h("label.check", null, h("input", { type: "checkbox", checked, onchange }), h("span", null, label));
}

/** Ctrl+Enter submits it too. What was typed stays unless `submit` gives a true value.
 * @param {string} classes @param {(values: Values) => unknown} submit @param {Child[]} children */
export function form(classes, submit, ...children) {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    const read = () => /** @type {Values} */ (Object.fromEntries(new FormData(event.target)));
    const values = read();
    const isDone = await submit(values);
    if (isDone && JSON.stringify(read()) === JSON.stringify(values)) event.target.reset();
  };
  /** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  };
  return h(`form.${classes}`, { onsubmit, onkeydown }, children);
}

/** A form in a dialog. It stays open and shows the error if `submit` gives one.
 * @param {string} title @param {string} verb
 * @param {(values: Values) => Promise<{error?: string}>} submit @param {Child[]} body */
export function dialog(title, verb, submit, ...body) {
  const outcome = h("div");
  /** @param {Values} values */
  const send = async (values) => {
    if (accept.ariaBusy === "true") return;
    accept.ariaBusy = "true";
    const { error } = await submit(values);
    accept.ariaBusy = "false";
    if (error) outcome.replaceChildren(problem(error));
    else element.close();
  };
  const accept = h("button.primary", null, verb);
  const buttons = h("div.tools", null, button("Cancel", () => element.close()), accept);
  const whole = form("stack", send, h("h2", null, title), body, outcome, buttons);
  const element = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title }, whole));
  element.onclose = () => element.remove();
  document.body.append(element);
  element.showModal();
}
