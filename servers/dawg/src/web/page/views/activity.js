// The activity feed.

import { show, time } from "../controls.js";
import { h } from "../dom.js";
import { href, state } from "../state.js";

/** @import { Activity } from "../types.d.ts" */

const WELCOME = "Nothing has happened yet. Press n for a worktree, or ask an agent to work on an issue.";

export function activityView() {
  const feed = show(state.sections["activity-history"], ({ events }) =>
    events.length > 0 ? h("ol.feed", null, events.map(row)) : h("p.muted", null, WELCOME),
  );
  return [h("header.title", null, h("h1", null, "Activity")), feed];
}

/** @param {Activity} event */
function row({ id, timestamp, severity, title, detail, worktreeId }) {
  return h(
    "li",
    { "data-key": id },
    h("span.dot", { "data-tone": severity, role: "img", "aria-label": severity }),
    h("div", null, h("p", null, title), detail && h("p.muted.detail", null, detail)),
    worktreeId && h("a", { href: href("worktree", worktreeId) }, worktreeId),
    time(timestamp),
  );
}
