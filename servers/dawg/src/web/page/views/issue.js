// One issue: its text, and what the user adds to it.

import { actionButton, badge, button, card, outLink, show, time } from "../controls.js";
import { h, rendered } from "../dom.js";
import { content, href, state } from "../state.js";
import { deleteTask, editTask } from "./dialogs.js";
import { noteCard, overridesCard, todosCard } from "./notes.js";

/** @import { IssueName, LocalTask, Source, Task } from "../types.d.ts" */

export function issueView() {
  const issue = { source: /** @type {Source} */ (state.route[1]), id: state.route[2] };
  const text = show(state.sections.task, ({ task, local }) =>
    show(task ?? state.fetchedTask, (shown) => [heading(issue, shown, local), description(shown)]),
  );
  const notes = show(state.sections.notes, ({ notes }) =>
    notes && [
      todosCard(issue, notes),
      h(
        "div.columns",
        null,
        noteCard("AI context", "Directions for agents. They outrank the description.", issue, "aiContext", notes),
        noteCard("Personal notes", "No tool gives these to an agent.", issue, "personal", notes),
      ),
      overridesCard(issue, notes),
    ],
  );
  return [h("div.stack", null, text), h("div.stack", null, notes)];
}

/** @param {IssueName} issue @param {Task} task @param {LocalTask | null} local */
function heading(issue, task, local) {
  const linked = content(state.sections.notes)?.notes?.linkedWorktreeId;
  const exists = content(state.sections.worktrees)?.worktrees.some(({ id }) => id === linked);
  /** @param {{id: string}} worktree */
  const then = ({ id }) => location.assign(href("worktree", id));
  const tools = [
    linked && exists
      ? button("Open worktree", () => then({ id: linked }))
      : actionButton("Create worktree", "workOnIssue", issue, { kind: "primary", then }),
    local
      ? [button("Edit", () => editTask(issue, local)), button("Delete", () => deleteTask(issue), "danger")]
      : actionButton("Fetch again", "refreshIssue", { issue }),
  ];
  const labels = local ? [`${local.priority} priority`, ...local.labels] : [];
  return [
    h("header.title", null, h("h1", null, task.title), h("div.tools", null, tools)),
    h("p.badges", null, outLink(task.url, issue.id), [task.status, ...labels].map((label) => badge(label, "plain"))),
  ];
}

/** @param {Task} task */
function description({ html, comments, attachments, linkedResources }) {
  const related = [
    ...attachments.map(({ filename, localPath }) => h("span", { title: localPath }, filename)),
    ...linkedResources.map(({ title, url }) => outLink(url, title)),
  ];
  const said = comments.map(({ author, created, html }) =>
    h("article.comment", null, h("p", null, h("strong", null, author), " ", time(created)), rendered(html)),
  );
  return [
    html && card("Description", null, rendered(html)),
    related.length > 0 && card("Attachments", null, h("ul", null, related.map((item) => h("li", null, item)))),
    said.length > 0 && card("Comments", null, said),
  ];
}
