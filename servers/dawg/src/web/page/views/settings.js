// The project's settings.

import { actionButton, button, card, checkbox, field, form, input, select, show, textArea } from "../controls.js";
import { h } from "../dom.js";
import { act, changed, content, isPending, state } from "../state.js";
import { toast } from "../toasts.js";

/** @import { Config } from "../types.d.ts" */

export function settingsView() {
  return [
    h("header.title", null, h("h1", null, "Settings")),
    show(state.sections.config, (config) => [policy(config), commands(config), ports(config), connections()]),
  ];
}

/** @param {Record<string, unknown>} changes */
async function save(changes) {
  if (await act("configure", { changes })) toast("Saved");
}

/** @param {Config} config */
function policy(config) {
  const choices = { false: "Deny", true: "Allow" };
  /** @param {"allowAgentCommits" | "allowAgentPushes" | "allowAgentPRs"} key @param {Record<string, string>} labels */
  const choice = (key, labels) => select(key, labels, `${config[key] ?? null}`, (value) => save({ [key]: JSON.parse(value) }));
  return card(
    "What agents may do",
    h("small.muted", null, "An issue can override each."),
    h(
      "div.columns",
      null,
      field("Commits", choice("allowAgentCommits", choices)),
      field("Pushes", choice("allowAgentPushes", choices)),
      field("Pull requests", choice("allowAgentPRs", { null: "As pushes", ...choices })),
    ),
  );
}

/** @param {Config} config */
function commands(config) {
  const fields = [
    field("Start command", input("startCommand", config.startCommand)),
    field("Its folder", input("projectDir", config.projectDir)),
    field("Install command", input("installCommand", config.installCommand)),
    field("Base of new branches", input("baseBranch", config.baseBranch)),
    field("Prefix of local tasks", input("localIssuePrefix", config.localIssuePrefix, { pattern: "([A-Za-z0-9][\\w\\-]*)?" })),
  ];
  return card(
    "Project",
    checkbox("Install in each new worktree", config.autoInstall, (autoInstall) => save({ autoInstall })),
    form("stack", save, h("div.columns", null, fields), h("div.tools", null, h("button.plain", null, "Save"))),
  );
}

/** @param {Config} config */
function ports({ ports, envMapping }) {
  /** @param {Record<string, string>} values */
  const submit = ({ discovered, offsetStep, mapping }) => {
    const lines = mapping.split("\n").map((line) => line.trim()).filter(Boolean);
    const stray = lines.find((line) => !/^\w+\s*=/.test(line));
    if (stray) return toast(`Write NAME=value, not: ${stray}`, "error");
    return save({
      ports: { discovered: (discovered.match(/\d+/g) ?? []).map(Number), offsetStep: Number(offsetStep) },
      envMapping: Object.fromEntries(lines.map((line) => line.split(/\s*=\s*(.*)/, 2))),
    });
  };
  const mapping = Object.entries(envMapping).map(([name, template]) => `${name}=${template}`).join("\n");
  const whole = form(
    "stack",
    submit,
    h(
      "div.columns",
      null,
      field("The main checkout's ports", input("discovered", ports.discovered.join(", "), { pattern: "[\\d, ]*" })),
      field("Step between offsets", input("offsetStep", ports.offsetStep, { type: "number", min: 1, required: true })),
    ),
    field("Variables", textArea("mapping", mapping, { spellcheck: "false" }), "One NAME=value to a line. ${3000} stands for that port, shifted."),
    h("div.tools", null, h("button.plain", null, "Save")),
  );
  // Discovery changes these, and its result has to replace what was typed.
  whole.dataset.key = JSON.stringify([ports, envMapping]);
  /** @param {{ports: number[]}} found */
  const then = (found) => toast(`Found ${found.ports.join(", ")}`);
  const note = isPending("discoverPorts") && h("small.muted", null, "Running the dev server for 15 s…");
  return card("Ports", [note, actionButton("Discover", "discoverPorts", {}, { then })], whole);
}

function connections() {
  const trackers = content(state.sections.project)?.trackers ?? [];
  /** @param {"jira" | "linear"} source */
  const tracker = (source) => (trackers.includes(source) ? "Connected" : ["Run ", h("code", null, `dawg add ${source}`)]);
  const permission = globalThis.Notification?.permission;
  const ask = () => Notification.requestPermission().then(changed);
  const rows = {
    Jira: tracker("jira"),
    Linear: tracker("linear"),
    GitHub: ["Check with ", h("code", null, "dawg add github")],
    Notifications: permission === "default" ? button("Allow", ask) : permission === "granted" ? "On" : "Off in this browser",
  };
  const list = Object.entries(rows).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]);
  return card("Connections", null, h("dl.facts", null, list));
}
