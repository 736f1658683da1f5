// Building elements, and updating those on the page without disturbing the user.

/** @import { Child } from "./types.d.ts" */

const HANDLERS = /** @type {const} */ (["onclick", "onchange", "oninput", "onsubmit", "onkeydown"]);

/**
 * An element. Strings among the children stay text.
 * @param {string} tag A name, and perhaps classes, as in `p.muted`.
 * @param {Record<string, unknown> | null} [attributes] @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length > 0) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) Object.assign(element, { [key]: value });
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : `${value}`);
  }
  element.append(...nodes(children));
  return element;
}

/** An absent child leaves an empty text, so that its siblings keep their places.
 * @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return [new Text(child === false || child == null ? "" : `${child}`)];
}

/** Markdown as the server has rendered and sanitised it. No other HTML reaches the page.
 * @param {string} html */
export function rendered(html) {
  const element = h("div.prose");
  element.innerHTML = html;
  for (const link of element.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  return element;
}

/** Makes `parent` hold `children`, keeping focus, selections, scrolling and unsaved text.
 * @param {Element} parent @param {Child} children */
export function update(parent, children) {
  const wanted = nodes(children);
  const keys = new Set(wanted.map(keyOf));
  for (const node of [...parent.childNodes]) {
    if (keyOf(node) !== null && !keys.has(keyOf(node))) node.remove();
  }
  wanted.forEach((node, index) => {
    const present = parent.childNodes[index];
    if (present?.nodeName === node.nodeName && keyOf(present) === keyOf(node)) adopt(present, node);
    else if (present && keyOf(present) === null && keyOf(node) === null) present.replaceWith(node);
    else parent.insertBefore(node, present ?? null);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof HTMLElement ? (node.dataset.key ?? null) : null;
}

/** @param {Node} present @param {Node} wanted */
function adopt(present, wanted) {
  if (!(present instanceof HTMLElement && wanted instanceof HTMLElement)) {
    if (present.nodeValue !== wanted.nodeValue) present.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of present.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") present.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (present.getAttribute(name) !== value) present.setAttribute(name, value);
  }
  for (const handler of HANDLERS) Object.assign(present, { [handler]: wanted[handler] });
  const choice = wanted instanceof HTMLSelectElement ? wanted.value : "";
  const followsEnd = present.scrollHeight - present.scrollTop - present.clientHeight < 8;
  update(present, [...wanted.childNodes]);
  if (followsEnd && present.matches(".log")) present.scrollTop = present.scrollHeight;

  // A control that acts at once shows the server's state. Others keep what the user has typed.
  if (!wanted.onchange) return;
  if (present instanceof HTMLSelectElement && present.value !== choice) present.value = choice;
  if (present instanceof HTMLInputElement) present.checked = present.defaultChecked;
}
