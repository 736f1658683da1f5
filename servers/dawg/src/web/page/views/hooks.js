// The project's hooks, by trigger.

import { badge, button, card, checkbox, dialog, field, input, select, show } from "../controls.js";
import { h } from "../dom.js";
import { attempt, content, state } from "../state.js";
import { toast } from "../toasts.js";

/** @import { Hooks, Skill, Step, Trigger } from "../types.d.ts" */

/** @type {Record<Trigger, string>} */
export const TRIGGERS = {
  "pre-implementation": "Before the work",
  "post-implementation": "After the work",
  custom: "When a condition holds",
  "on-demand": "When you ask",
};

export function hooksView() {
  const triggers = /** @type {Trigger[]} */ (Object.keys(TRIGGERS));
  return [
    h("header.title", null, h("h1", null, "Hooks")),
    h("p.muted", null, "dawg runs commands in the worktree. Agents carry out skills, and report on them."),
    show(state.sections.hooks, (hooks) => triggers.map((trigger) => group(trigger, hooks))),
  ];
}

/** @param {Trigger} trigger @param {Hooks} hooks */
function group(trigger, { steps, skills }) {
  const rows = [...steps, ...skills].filter((hook) => hook.trigger === trigger).map(row);
  const tools = [
    button("Add command", () => edit({ id: "", name: "", command: "", enabled: true, trigger }, true)),
    button("Add skill", () => edit({ skillName: "", enabled: true, trigger }, true)),
  ];
  return card(TRIGGERS[trigger], tools, rows.length > 0 ? h("ul.items", null, rows) : h("p.muted", null, "None."));
}

/** @param {Step | Skill} hook */
function row(hook) {
  /** @param {Step | Skill} [next] */
  const change = async (next) => {
    const { error } = await replace(hook, next);
    if (error) toast(error, "error");
  };
  const label = [
    h("strong", null, "id" in hook ? hook.name : hook.skillName),
    "id" in hook ? h("code", null, hook.command) : badge("skill"),
    hook.trigger === "custom" && h("span.muted", null, hook.condition),
  ];
  return h(
    "li",
    { "data-key": identity(hook) },
    checkbox(h("span.badges", null, label), hook.enabled, (enabled) => change({ ...hook, enabled })),
    button("Edit", () => edit(hook, false), "quiet"),
    button("Delete", () => change(), "quiet"),
  );
}

/** @param {Step | Skill} hook @param {boolean} isNew */
function edit(hook, isNew) {
  /** @param {Record<string, string>} values */
  const submit = ({ seconds, ...values }) => {
    const next = { ...hook, ...values, condition: values.condition || undefined };
    if ("id" in next) Object.assign(next, { id: next.id || `step-${Date.now()}`, timeoutSeconds: Number(seconds) || undefined });
    return replace(isNew ? undefined : hook, next);
  };
  const limits = { type: "number", min: 1, max: 3600, placeholder: 120 };
  dialog(
    "id" in hook ? "Command" : "Skill",
    "Save",
    submit,
    "id" in hook
      ? [
          field("Name", input("name", hook.name, { required: true })),
          field("Command", input("command", hook.command, { required: true }), "A shell line. It passes if it exits with 0."),
          field("Time limit in seconds", input("seconds", hook.timeoutSeconds, limits)),
        ]
      : field("Name", input("skillName", hook.skillName, { required: true }), "Such as review-changes or write-tests."),
    field("Trigger", select("trigger", TRIGGERS, hook.trigger)),
    field("Condition", input("condition", hook.condition), "For a conditional hook, in words. The agent judges it."),
  );
}

/** Adds, changes or deletes one hook among the latest ones.
 * @param {Step | Skill | undefined} old @param {Step | Skill | undefined} next */
function replace(old, next) {
  const hooks = content(state.sections.hooks);
  if (!hooks) return Promise.resolve({ error: "hooks.json cannot be read" });
  /** @type {(Step | Skill | undefined)[]} */
  const all = [...hooks.steps, ...hooks.skills].map((hook) => (old && identity(hook) === identity(old) ? next : hook));
  const kept = (old ? all : [...all, next]).filter((hook) => hook !== undefined);
  const steps = kept.filter((hook) => "id" in hook);
  return attempt("saveHooks", { hooks: { steps, skills: kept.filter((hook) => !("id" in hook)) } });
}

/** @param {Step | Skill} hook */
function identity(hook) {
  return "id" in hook ? hook.id : `${hook.trigger}:${hook.skillName}`;
}
