// Making and removing worktrees and tasks.

import { dialog, field, input, problem, select, textArea } from "../controls.js";
import { h } from "../dom.js";
import { attempt, content, href, state } from "../state.js";
import { toast } from "../toasts.js";

/** @import { IssueName, LocalTask } from "../types.d.ts" */

const SOURCES = { jira: "A Jira issue", linear: "A Linear issue", local: "A local task" };

export function newWorktree() {
  const trackers = content(state.sections.project)?.trackers ?? [];
  const sources = [...trackers, /** @type {const} */ ("local")].map((source) => [source, SOURCES[source]]);
  /** @param {Record<string, string>} values */
  const submit = async ({ source, from, name }) => {
    const reply = await (source === "branch"
      ? attempt("createWorktree", { branch: from, name })
      : attempt("workOnIssue", { source, id: from }));
    if (!reply.error) location.assign(href("worktree", reply.id));
    return reply;
  };
  dialog(
    "New worktree",
    "Create",
    submit,
    field("For", select("source", { branch: "A branch", ...Object.fromEntries(sources) })),
    field("Branch or key", input("from", "", { required: true, autofocus: true }), "A branch may be local, remote or new."),
    field("Name", input("name"), "Optional, and only for a branch."),
  );
}

/** A refusal leads to a second dialog, which offers to save the work first. @param {string} id */
export function removeWorktree(id) {
  /** @param {boolean} force */
  const remove = async (force) => {
    const reply = await attempt("removeWorktree", { id, force });
    if (reply.code === "uncommitted_changes") {
      const offer = h("p", null, "dawg can save this under a git ref, and then remove the worktree.");
      dialog(`Remove ${id}?`, "Save and remove", () => remove(true), problem(reply.error), offer);
      return {};
    }
    if (reply.savedRef) toast(`The changes are at ${reply.savedRef}`);
    if (reply.keptFolder) toast(`The files that git does not have are in ${reply.keptFolder}`);
    if (!reply.error) location.assign(href(""));
    return reply;
  };
  const text = "Its folder is deleted. Its branch stays, and the files that git ignores move to .dawg/removed.";
  dialog(`Remove ${id}?`, "Remove", () => remove(false), h("p", null, text));
}

/** With no arguments, a new one. @param {IssueName} [issue] @param {LocalTask} [task] */
export function editTask(issue, task) {
  /** @param {Record<string, string>} values */
  const submit = async (values) => {
    const labels = values.labels.split(",").map((label) => label.trim());
    const draft = { ...values, labels: labels.filter(Boolean) };
    const reply = await attempt(issue ? "updateTask" : "createTask", { issue, draft });
    if (reply.id) location.assign(href("issue", "local", reply.id));
    return reply;
  };
  dialog(
    issue ? `Edit ${issue.id}` : "New task",
    "Save",
    submit,
    field("Title", input("title", task?.title, { required: true })),
    field("Description", textArea("description", task?.description, { rows: 8 }), "Markdown."),
    h(
      "div.columns",
      null,
      field("Status", select("status", { todo: "To do", "in-progress": "In progress", done: "Done" }, task?.status)),
      field("Priority", select("priority", { high: "High", medium: "Medium", low: "Low" }, task?.priority ?? "medium")),
      field("Labels", input("labels", task?.labels.join(", "))),
    ),
  );
}

/** @param {IssueName} issue */
export function deleteTask(issue) {
  const submit = async () => {
    const reply = await attempt("deleteTask", { issue });
    if (!reply.error) location.assign(href(""));
    return reply;
  };
  const text = "Its notes, todos and attachments go with it. Its worktree stays, and so does what the task denies there.";
  dialog(`Delete ${issue.id}?`, "Delete", submit, h("p", null, text));
}
