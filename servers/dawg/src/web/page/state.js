// What the page knows, and its line to the server.

import { toast } from "./toasts.js";

/** @import { Activity, IssueName, IssueRow, Section, Sections, Source, Task } from "./types.d.ts" */

const OF_SELECTION = /** @type {const} */ (["logs", "hook-results", "policy", "task", "notes"]);

export const state = {
  /** @type {Sections} */
  sections: {},
  /** The parts of the address after `#/`. @type {string[]} */
  route: [],
  isConnected: true,
  filter: "",
  /** The user's open issues at each tracker. @type {Map<Source, Section<{issues: IssueRow[]}>>} */
  assigned: new Map(),
  /** The selected issue, if it has no stored copy. @type {Section<Task>} */
  fetchedTask: undefined,
  /** The actions that await their reply. @type {Set<string>} */
  pending: new Set(),
};

export const changes = new EventTarget();

export function changed() {
  changes.dispatchEvent(new Event("change"));
}

/** A section's content, unless it is yet to come or could not be read.
 * @template T @param {Section<T>} section */
export function content(section) {
  return section && section.error === undefined ? /** @type {T} */ (section) : undefined;
}

/** @param {string[]} parts */
export function href(...parts) {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

/** @type {EventSource | undefined} */
let stream;

/** Reads the address, and listens for what it selects. */
export function followAddress() {
  state.route = location.hash.slice(2).split("/").map(decodeURIComponent);
  const [view, first = "", second = ""] = state.route;
  const query = new URLSearchParams();
  if (view === "worktree") query.set("worktree", first);
  if (view === "issue") {
    query.set("source", first);
    query.set("issue", second);
  }
  const url = new URL(`/api/events?${query}`, location.href).href;
  if (stream?.url !== url || stream.readyState === EventSource.CLOSED) listen(url);
  changed();
}

/** A browser has six connections to a host, so a hidden tab gives its own up unless it notifies. */
export function followVisibility() {
  if (!document.hidden) followAddress();
  else if (globalThis.Notification?.permission !== "granted") stream?.close();
}

/** @param {string} url */
function listen(url) {
  stream?.close();
  if (stream?.url !== url) {
    for (const name of OF_SELECTION) delete state.sections[name];
    state.fetchedTask = undefined;
  }
  stream = new EventSource(url);
  stream.onerror = () => {
    state.isConnected = false;
    changed();
  };
  stream.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    state.isConnected = true;
    if (message.type === "activity") return announce(message.event);
    Object.assign(state.sections, { [message.type]: message });
    if (message.type === "project") void loadAssigned();
    if (message.type === "task" && message.task === null && state.route[0] === "issue") void loadTask(url);
    changed();
  };
}

/** @param {Activity} event */
function announce(event) {
  const settings = content(state.sections.config)?.activity;
  if (settings?.toastEvents.includes(event.type)) toast(event.title, event.severity);
  const isWanted = document.hidden && settings?.osNotificationEvents.includes(event.type);
  if (isWanted && globalThis.Notification?.permission === "granted") {
    new Notification(event.title, { body: event.detail, tag: event.id });
  }
}

/** Asks each tracker that has not been asked yet. */
export async function loadAssigned() {
  for (const source of content(state.sections.project)?.trackers ?? []) {
    if (state.assigned.has(source)) continue;
    state.assigned.set(source, undefined);
    state.assigned.set(source, await request(`/api/assigned?source=${source}`));
    changed();
  }
}

/** @param {string} url The stream of the selection that wants it. */
async function loadTask(url) {
  const [, source, id] = state.route;
  const task = await request(`/api/task?${new URLSearchParams({ source, id })}`);
  if (stream?.url === url) state.fetchedTask = task;
  changed();
}

/** A failure of any kind comes back as `{error}`.
 * @param {string} url @param {RequestInit} [options] @returns {Promise<any>} */
async function request(url, options) {
  try {
    return (await (await fetch(url, options)).json()) ?? {};
  } catch {
    return { error: "dawg does not answer" };
  }
}

/** Sends an action, and returns the reply or `{error, code}`.
 * @param {string} action @param {Record<string, unknown>} [details] */
export async function attempt(action, details = {}) {
  const body = JSON.stringify({ action, ...details });
  state.pending.add(body);
  changed();
  const headers = { "content-type": "application/json" };
  const reply = await request("/api/actions", { method: "POST", headers, body });
  state.pending.delete(body);
  changed();
  if (reply.warning) toast(reply.warning, "warning");
  return reply;
}

/** The same, but a failure is shown and gives `undefined`.
 * @param {string} action @param {Record<string, unknown>} [details] */
export async function act(action, details) {
  const reply = await attempt(action, details);
  if (!reply.error) return reply;
  toast(reply.error, "error");
}

/** @param {string} action @param {Record<string, unknown>} [details] */
export function isPending(action, details = {}) {
  return state.pending.has(JSON.stringify({ action, ...details }));
}

/** @param {IssueName} issue @param {Record<string, unknown>} edit */
export function editNotes(issue, edit) {
  return act("editNotes", { issue, edit });
}
