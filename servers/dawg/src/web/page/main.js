// The frame of the page: the bar, the choice of view, and the keys.

import { button, dialog } from "./controls.js";
import { h, update } from "./dom.js";
import { changes, content, followAddress, followVisibility, href, state } from "./state.js";
import { toasts } from "./toasts.js";
import { activityView } from "./views/activity.js";
import { editTask, newWorktree } from "./views/dialogs.js";
import { hooksView } from "./views/hooks.js";
import { issueView } from "./views/issue.js";
import { settingsView } from "./views/settings.js";
import { sidebar } from "./views/sidebar.js";
import { worktreeView } from "./views/worktree.js";

/** @import { Child } from "./types.d.ts" */

/** @type {Map<string, () => Child>} */
const VIEWS = new Map(
  Object.entries({ hooks: hooksView, issue: issueView, settings: settingsView, worktree: worktreeView }),
);

/** @type {[string, string, () => unknown][]} */
const KEYS = [
  ["/", "Filter the lists", () => document.getElementById("filter")?.focus()],
  ["j", "Next in the lists", () => move(1)],
  ["k", "Previous in the lists", () => move(-1)],
  ["n", "New worktree", newWorktree],
  ["t", "New task", () => editTask()],
  ["a", "Activity", () => location.assign(href(""))],
  ["h", "Hooks", () => location.assign(href("hooks"))],
  ["s", "Settings", () => location.assign(href("settings"))],
  ["?", "These keys", showKeys],
];

const root = h("div.app");

function render() {
  const view = VIEWS.get(state.route[0]) ?? activityView;
  const main = h("main", { "data-key": state.route.join("/") }, h("div.page", null, view()));
  update(root, [bar(), sidebar(), main]);
  document.title = `${content(state.sections.project)?.name ?? ""} · dawg`;
}

function bar() {
  const worktrees = content(state.sections.worktrees)?.worktrees ?? [];
  const running = worktrees.filter(({ status }) => status === "running").length;
  /** @param {string} view @param {string} text */
  const link = (view, text) => h("a", { href: href(view), "aria-current": state.route[0] === view && "page" }, text);
  return h(
    "header.bar",
    null,
    h("img", { src: "/icon.svg", alt: "", width: 22, height: 22 }),
    h("strong", null, content(state.sections.project)?.name ?? "dawg"),
    h("nav.tabs", { "aria-label": "Views" }, link("", "Activity"), link("hooks", "Hooks"), link("settings", "Settings")),
    state.isConnected
      ? h("span.muted", null, `${running} running`)
      : h("span.badge", { "data-tone": "error", role: "alert" }, "dawg does not answer"),
    button("Theme", switchTheme, "quiet"),
    button("Keys", showKeys, "quiet"),
  );
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

function showKeys() {
  const rows = [...KEYS, ["Ctrl+Enter", "Save a form"], ["Esc", "Leave a field or a dialog"]];
  const list = rows.map(([key, text]) => [h("dt", null, h("kbd", null, `${key}`)), h("dd", null, `${text}`)]);
  dialog("Keys", "Done", async () => ({}), h("dl.facts", null, list));
}

/** @param {number} step */
function move(step) {
  const rows = [.../** @type {NodeListOf<HTMLAnchorElement>} */ (root.querySelectorAll("a.row"))];
  const next = rows[Math.max(0, rows.findIndex((row) => row.hasAttribute("aria-current")) + step)];
  next?.focus();
  next?.click();
}

addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (target.matches("input:not([type=checkbox]), textarea, select")) {
    if (event.key === "Escape") target.blur();
    return;
  }
  const action = KEYS.find(([key]) => key === event.key)?.[2];
  if (action) event.preventDefault();
  action?.();
});

let isDue = false;
changes.addEventListener("change", () => {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    render();
  });
});

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
document.body.append(root, toasts);
addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", followVisibility);
followAddress();
