// The lists of worktrees and issues.

import { button, input, problem, show } from "../controls.js";
import { h } from "../dom.js";
import { changed, content, href, loadAssigned, state } from "../state.js";
import { editTask, newWorktree } from "./dialogs.js";

/** @import { Child, IssueRow, Worktree } from "../types.d.ts" */

export function sidebar() {
  /** @param {Event & {target: HTMLInputElement}} event */
  const oninput = (event) => {
    state.filter = event.target.value.toLowerCase();
    changed();
  };
  const reload = () => {
    state.assigned.clear();
    void loadAssigned();
  };
  const errors = [...state.assigned.values()].map((section) => section?.error && problem(section.error));
  return h(
    "nav.sidebar",
    { "aria-label": "Worktrees and issues" },
    input("filter", "", { id: "filter", type: "search", placeholder: "Filter  /", "aria-label": "Filter", oninput }),
    heading("Worktrees", button("New", newWorktree, "quiet")),
    h("div", null, show(state.sections.worktrees, ({ worktrees }) => rows(worktrees.map(worktreeRow)))),
    heading("Issues", [
      state.assigned.size > 0 && button("Reload", reload, "quiet"),
      button("New task", () => editTask(), "quiet"),
    ]),
    h("div", null, errors),
    h("div", null, show(state.sections.issues, ({ issues }) => rows(withAssigned(issues).map(issueRow)))),
  );
}

/** @param {string} title @param {Child} tools */
function heading(title, tools) {
  return h("header", null, h("h2", null, title), tools);
}

/** @param {HTMLElement[]} all */
function rows(all) {
  const shown = all.filter((row) => row.textContent.toLowerCase().includes(state.filter));
  return shown.length > 0 ? shown : h("p.muted", null, all.length > 0 ? "No match." : "None yet.");
}

/** The tracker's word on an issue is newer than the stored one. @param {IssueRow[]} stored */
function withAssigned(stored) {
  const all = new Map(stored.map((issue) => [`${issue.source}/${issue.id}`, issue]));
  for (const [source, section] of state.assigned) {
    for (const issue of content(section)?.issues ?? []) {
      const key = `${source}/${issue.id}`;
      all.set(key, { ...all.get(key), ...issue, source });
    }
  }
  return [...all.values()].sort((a, b) => a.id.localeCompare(b.id, [], { numeric: true }));
}

/** @param {Worktree} worktree */
function worktreeRow({ id, branch, status, statusMessage, ports }) {
  const tone = status === "stopped" && statusMessage ? "warning" : status;
  const note = status === "running" && ports.length > 0 ? `:${ports[0]}` : status;
  return row(["worktree", id], tone, id, note, branch);
}

/** @param {IssueRow} issue */
function issueRow({ source, id, title, status, todos, todosDone, isBroken }) {
  const note = todos ? `${todosDone}/${todos}` : "";
  return row(["issue", source, id], isBroken ? "error" : "none", title ?? id, note, `${id} · ${status ?? source}`);
}

/** @param {string[]} route @param {string} tone @param {string} title @param {string} note @param {string} below */
function row(route, tone, title, note, below) {
  const isCurrent = route.every((part, index) => state.route[index] === part);
  return h(
    "a.row",
    { href: href(...route), "data-key": route.join("/"), "aria-current": isCurrent && "page", title },
    h("span.dot", { "data-tone": tone }),
    h("strong", null, title),
    h("small.muted", null, note),
    h("small.muted.below", null, below),
  );
}
