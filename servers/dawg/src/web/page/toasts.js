// Short messages in the corner. An error stays until it is dismissed.

import { h } from "./dom.js";

const SHOWN_MILLISECONDS = 5000;
const MOST_AT_ONCE = 4;

export const toasts = h("div.toasts", { role: "status" });

/** @param {string} text @param {string} [severity] */
export function toast(text, severity = "success") {
  const close = h("button.quiet", { "aria-label": "Dismiss", onclick: () => item.remove() }, "×");
  const item = h("div.toast", null, h("span.dot", { "data-tone": severity }), h("p", null, text), close);
  toasts.append(item);
  if (toasts.children.length > MOST_AT_ONCE) toasts.firstChild?.remove();
  if (severity !== "error") setTimeout(() => item.remove(), SHOWN_MILLISECONDS);
}
