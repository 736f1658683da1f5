// What the user adds to an issue: todos, notes and overrides.

import { button, card, checkbox, dialog, field, form, input, select, textArea } from "../controls.js";
import { h } from "../dom.js";
import { attempt, content, editNotes, state } from "../state.js";
import { toast } from "../toasts.js";
import { TRIGGERS } from "./hooks.js";

/** @import { IssueName, Notes, Todo } from "../types.d.ts" */

const POLICIES = { agentCommits: "Commits", agentPushes: "Pushes", agentPRs: "Pull requests" };
const INHERIT = { inherit: "As the project" };

/** @param {IssueName} issue @param {Notes} notes */
export function todosCard(issue, { todos }) {
  const done = todos.filter(({ checked }) => checked).length;
  return card(
    "Todos",
    todos.length > 0 && [
      h("span.muted", null, `${done} of ${todos.length}`),
      h("progress", { value: done, max: todos.length, "aria-label": "Todos done" }),
    ],
    h("ul.items", null, todos.map((todo) => todoRow(issue, todo))),
    form(
      "inline",
      ({ text }) => editNotes(issue, { addTodo: text }),
      input("text", "", { placeholder: "Add a todo", "aria-label": "Add a todo", required: true }),
      h("button.plain", null, "Add"),
    ),
  );
}

/** @param {IssueName} issue @param {Todo} todo */
function todoRow(issue, { id, text, checked }) {
  /** @param {Record<string, string>} values */
  const reword = (values) => attempt("editNotes", { issue, edit: { rewordTodo: { id, text: values.text } } });
  return h(
    "li.todo",
    { "data-key": id },
    checkbox(text, checked, (checked) => editNotes(issue, { checkTodo: { id, checked } })),
    button("Edit", () => dialog("Edit the todo", "Save", reword, field("Text", input("text", text))), "quiet"),
    button("Delete", () => editNotes(issue, { deleteTodo: id }), "quiet"),
  );
}

/** @param {string} title @param {string} help @param {IssueName} issue
 * @param {"aiContext" | "personal"} key @param {Notes} notes */
export function noteCard(title, help, issue, key, notes) {
  /** @param {Record<string, string>} values */
  const save = async ({ text }) => (await editNotes(issue, { [key]: text })) && toast(`${title} saved`);
  const footer = h("div.inline", null, h("small.muted", null, help), h("button.plain", null, "Save"));
  return card(title, null, form("stack", save, textArea("text", notes[key]?.content, { "aria-label": title }), footer));
}

/** @param {IssueName} issue @param {Notes} notes */
export function overridesCard(issue, { gitPolicy, hookSkills }) {
  const policies = Object.entries(POLICIES).map(([key, label]) => {
    /** @param {string} choice */
    const choose = (choice) => editNotes(issue, { [key]: choice });
    return field(label, select(key, { ...INHERIT, allow: "Allow", deny: "Deny" }, gitPolicy[key], choose));
  });
  const skills = (content(state.sections.hooks)?.skills ?? []).map(({ skillName, trigger }) => {
    const key = `${trigger}:${skillName}`;
    /** @param {string} choice */
    const choose = (choice) => editNotes(issue, { hookSkills: { [key]: choice } });
    const choices = { ...INHERIT, enable: "On", disable: "Off" };
    return field(skillName, select(key, choices, hookSkills[key], choose), TRIGGERS[trigger]);
  });
  return card("What agents do for this issue", null, h("div.columns", null, policies), h("div.columns", null, skills));
}
