// dawg's page in headless Chromium. With SCREENSHOTS set to a folder, each view is saved there.

import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { launchBrowser } from "../support/browser.js";
import { eventually, project, worktree } from "../support/dawg.js";

const LIMIT = { timeout: 180_000 };
const MARKUP = "<img src=x onerror=alert(1)>";
const ISSUE = { source: "local", issueId: "LOCAL-1" };
const NOTES = ".dawg/issues/local/LOCAL-1/notes.json";

/** Opens the page. Any error, dialog, reload or request to another origin fails the test.
 * @param {import("node:test").TestContext} context @param {Record<string, unknown>} config */
async function open(context, config) {
  const place = project(context, { "package.json": { name: "oak-shop" }, ".dawg/config.json": config });
  const url = await place.serve();
  const browser = await launchBrowser();
  place.running.push(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 } });
  await page.goto(url);

  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", () => faults.push("a script ran"));
  page.on("load", () => faults.push("the page was loaded again"));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  context.after(() => assert.deepEqual(faults, []));

  /** @param {string} name */
  const press = (name) => page.getByRole("button", { name, exact: true }).last().click();
  /** @param {Record<string, string>} values Typed into the open dialog, which is then submitted. */
  const submit = async (values) => {
    for (const [name, value] of Object.entries(values)) await page.locator(`dialog [name=${name}]`).fill(value);
    await page.keyboard.press("Control+Enter");
    await page.locator("dialog").waitFor({ state: "detached" });
  };
  /** @param {string} name */
  const capture = async (name) => {
    if (!process.env.SCREENSHOTS) return;
    await page.locator(".toast").last().waitFor({ state: "detached" });
    await page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}.png`) });
  };
  return { ...place, page, press, submit, capture, call: await place.agent() };
}

test("the user and an agent work on one task, and each sees the other's changes", LIMIT, async (context) => {
  const startCommand = "echo 'shop ready on port' $PORT; echo 'GET /cart 200 in 12 ms'; exec sleep 600";
  const config = { startCommand, ports: { discovered: [43170] }, envMapping: { PORT: "${43170}" } };
  const { page, press, submit, capture, call, write, read, git } = await open(context, config);

  await page.getByRole("heading", { name: "Activity" }).waitFor();
  await page.keyboard.press("h");
  await page.locator("[data-key='After the work']").getByRole("button", { name: "Add command" }).click();
  await submit({ name: "Unit tests", command: "echo 12 passed" });
  await page.getByText("echo 12 passed").waitFor();
  await page.locator("[data-key='After the work']").getByRole("button", { name: "Add skill" }).click();
  await submit({ skillName: "review-changes" });
  await capture("hooks");

  await press("New task");
  await submit({ title: "Keep the cart after sign-in", description: "The cart is **lost** on `/login`." });
  for (const text of ["Reproduce it", "Merge the two carts", "Add a test"]) {
    await page.getByLabel("Add a todo").fill(text);
    await page.keyboard.press("Enter");
    await page.getByLabel(text).waitFor();
  }
  // What is being typed survives the agent's change.
  await page.getByLabel("AI context").fill("Leave the checkout alone.");
  const { todos } = await call("read_issue_notes", ISSUE);
  await call("update_todo", { ...ISSUE, action: "toggle", todoId: todos[0].id });
  await page.getByRole("checkbox", { name: "Reproduce it", checked: true }).waitFor();
  await page.keyboard.press("Control+Enter");
  await eventually(async () => assert.equal((await call("read_issue_notes", ISSUE)).aiContext, "Leave the checkout alone."));
  await capture("issue");

  await press("Create worktree");
  await press("Start");
  await page.getByLabel("Log").getByText("shop ready on port").waitFor();
  await page.getByLabel("Merge the two carts").click();
  await eventually(() => assert.match(read(".dawg/worktrees/LOCAL-1/TASK.md"), /\[x\] Merge the two carts/));

  const commit = { id: "LOCAL-1", message: "Merge carts" };
  write(".dawg/worktrees/LOCAL-1/cart.js", "1");
  assert.equal((await call("commit", commit)).code, "policy_denied");
  await page.keyboard.press("s");
  await page.getByLabel("Commits").selectOption("Allow");
  await page.getByText("Saved", { exact: true }).waitFor();
  assert.deepEqual(await call("commit", commit), { success: true });
  assert.equal(git("log", "-1", "--format=%s", "LOCAL-1"), "Merge carts");
  await capture("settings");

  await worktree(call, "search-filters");
  await call("run_hooks", { worktreeId: "LOCAL-1" });
  write(".dawg/worktrees/LOCAL-1/.dawg-review.md", "Both carts are merged **once**.");
  const report = { skillName: "review-changes", success: true, summary: "No faults", filePath: ".dawg-review.md" };
  await call("report_hook_status", { worktreeId: "LOCAL-1", ...report });
  await page.getByRole("link", { name: "Activity" }).click();
  await page.getByText("Hooks passed in LOCAL-1").waitFor();
  await capture("activity");
  await page.keyboard.press("j");
  await page.locator("summary", { hasText: "review-changes" }).click();
  await page.locator(".prose strong", { hasText: "once" }).waitFor();
  await press("Theme");
  await capture("worktree");

  await page.getByRole("link", { name: "LOCAL-1 Keep the cart" }).last().click();
  await page.getByLabel("Commits").selectOption("Deny");
  await eventually(() => assert.match(read(NOTES), /"agentCommits": "deny"/));
  write(".dawg/worktrees/LOCAL-1/cart.js", "2");
  assert.match((await call("commit", commit)).error, /override/);

  await press("Open worktree");
  await press("Stop");
  await page.getByRole("button", { name: "Start" }).waitFor();
  await press("Remove");
  await press("Remove");
  await page.getByText("uncommitted work: cart.js").waitFor();
  await press("Save and remove");
  await page.getByText("Removed LOCAL-1").waitFor();
  assert.equal(git("show", `${git("for-each-ref", "--format=%(refname)", "refs/dawg")}:cart.js`), "2");
});

test("what others wrote stays text, and a corrupt file is named", LIMIT, async (context) => {
  const { page, press, submit, call, write } = await open(context, { startCommand: `echo '${MARKUP}'` });
  const description = `a ${MARKUP} [link](javascript:alert(1)) ![picture](https://a.example/a.png)`;
  write(".dawg/issues/linear/ENG-1/issue.json", { identifier: "ENG-1", title: MARKUP, description, url: "javascript:alert(1)" });
  await page.getByRole("link", { name: "ENG-1" }).click();
  await page.locator(".prose", { hasText: MARKUP }).waitFor();
  assert.equal(await page.locator("main img, [href^=javascript]").count(), 0);

  await page.keyboard.press("n");
  await submit({ from: "oak" });
  await press("Start");
  await call("report_hook_status", { worktreeId: "oak", skillName: MARKUP, success: true, content: MARKUP });
  await page.getByLabel("Log").getByText(MARKUP).waitFor();
  await page.locator("summary", { hasText: MARKUP }).waitFor();
  assert.equal(await page.locator("img").count(), 1);

  write(".dawg/hooks.json", "{\n,");
  await page.getByRole("link", { name: "Hooks", exact: true }).click();
  await page.getByRole("alert").getByText(/hooks\.json.*line 2/).waitFor();
});
