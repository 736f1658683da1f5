// One worktree: its state, its log and its hook results.

import { actionButton, badge, button, card, outLink, problem, show, time } from "../controls.js";
import { h, rendered } from "../dom.js";
import { content, href, state } from "../state.js";
import { removeWorktree } from "./dialogs.js";
import { TRIGGERS } from "./hooks.js";
import { todosCard } from "./notes.js";

/** @import { Child, HookResults, Worktree } from "../types.d.ts" */

const OPERATIONS = { commit: "commit", push: "push", createPr: "pull request" };

export function worktreeView() {
  const id = state.route[1];
  return show(state.sections.worktrees, ({ worktrees }) => {
    const worktree = worktrees.find((each) => each.id === id);
    if (!worktree) return h("p.muted", null, `There is no worktree ${id}.`);
    const exists = ["stopped", "running"].includes(worktree.status);
    const linked = content(state.sections.notes);
    return [
      heading(worktree, exists),
      worktree.statusMessage &&
        (worktree.status === "creating" ? h("p.muted", null, `${worktree.statusMessage}…`) : problem(worktree.statusMessage)),
      facts(worktree),
      exists && [linked?.notes && todosCard(linked.issue, linked.notes), logCard(), hooksCard(id)],
    ];
  });
}

/** @param {Worktree} worktree @param {boolean} exists */
function heading({ id, status }, exists) {
  const toggle =
    status === "running"
      ? actionButton("Stop", "stopWorktree", { id })
      : actionButton("Start", "startWorktree", { id }, { kind: "primary" });
  const remove = status !== "creating" && button("Remove", () => removeWorktree(id), "danger");
  return h("header.title", null, h("h1", null, id), badge(status), h("div.tools", null, exists && toggle, remove));
}

/** @param {Worktree} worktree */
function facts(worktree) {
  const { branch, path, ports, githubPrUrl, githubPrState, commitsAheadOfBase } = worktree;
  const linked = content(state.sections.notes);
  const policy = content(state.sections.policy);
  const title = content(state.sections.task)?.task?.title ?? "";
  /** @type {Record<string, Child>} */
  const rows = {
    Branch: [
      h("code", null, branch),
      Boolean(commitsAheadOfBase) && badge(`${commitsAheadOfBase} ahead`),
      worktree.hasUncommitted && badge("uncommitted changes", "warning"),
      Boolean(commitsAheadOfBase) && worktree.hasUnpushed && badge("not pushed", "warning"),
    ],
    Folder: h("code", null, path),
    Ports: ports.length > 0 && ports.map((port) => outLink(`http://localhost:${port}/`, `localhost:${port}`)),
    Issue: linked?.notes && h("a", { href: href("issue", linked.issue.source, linked.issue.id) }, `${linked.issue.id} ${title}`),
    "Pull request": githubPrUrl && [outLink(githubPrUrl, `#${githubPrUrl.split("/").pop()}`), badge(githubPrState ?? "")],
    "Agents may":
      policy &&
      Object.entries(OPERATIONS).map(([key, name]) =>
        policy[key].allowed ? badge(name, "success") : h("s.badge", { title: policy[key].reason }, name),
      ),
    "Denials of a former issue":
      policy &&
      Object.keys(OPERATIONS).some((key) => policy[key].reason?.includes("former issue")) &&
      actionButton("Lift", "liftDenials", { id: worktree.id }),
  };
  const shown = Object.entries(rows).filter(([, value]) => value);
  return h("dl.facts", null, shown.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));
}

function logCard() {
  const log = show(state.sections.logs, ({ lines }) =>
    h("pre.log", { tabindex: 0, "aria-label": "Log" }, lines.join("\n") || "The dev server has printed nothing."),
  );
  return card("Log", null, log);
}

/** @param {string} id */
function hooksCard(id) {
  const steps = (content(state.sections.hooks)?.steps ?? []).filter(({ enabled }) => enabled);
  const buttons = Object.entries(TRIGGERS).flatMap(([trigger, label]) => {
    const own = steps.filter((step) => step.trigger === trigger);
    if (own.length > 0 && trigger.endsWith("implementation")) {
      return actionButton(`Run: ${label}`, "runHooks", { id, trigger });
    }
    return own.map((step) => actionButton(`Run: ${step.name}`, "runHooks", { id, step: step.id }));
  });
  return card("Hooks", buttons, show(state.sections["hook-results"], hookResults));
}

/** @param {HookResults} results */
function hookResults({ status: { startedAt, steps, skills }, previews }) {
  if (steps.length + skills.length === 0) return h("p.muted", null, "None has run here yet.");
  const stepRows = steps.map(({ stepId, stepName, status, output, durationMs }) => {
    const took = durationMs === undefined ? "" : `${(durationMs / 1000).toFixed(1)} s`;
    return result(stepId, stepName, status, took, h("pre", null, output || "No output."));
  });
  const skillRows = skills.map(({ skillName, status, summary }) => {
    const { html, error } = previews[skillName];
    return result(`skill ${skillName}`, skillName, status, summary, error ? problem(error) : rendered(html ?? "No report."));
  });
  return h("div", null, startedAt && h("p.muted", null, "Last run: ", time(startedAt)), stepRows, skillRows);
}

/** @param {string} key @param {string} name @param {string} status @param {Child} note @param {Child} body */
function result(key, name, status, note, body) {
  const summary = h("summary", null, h("strong", null, name), badge(status), h("span.muted", null, note));
  return h("details.result", { "data-key": key }, summary, body);
}
