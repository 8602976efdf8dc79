// Drives orch with the MCP project's own client. Its argument is JSON: {orch, era, png}, and for HTTP also {urls, tokens}.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { orch: binary, era, png, urls, tokens } = JSON.parse(process.argv[2]);
const modern = era === "modern";
const orch = async (...args) => (await promisify(execFile)(binary, args)).stdout;
const text = (result) => result.content.map((part) => part.text).join("\n");
const accept = (content) => ({ action: "accept", content });

// Each request that belongs to no session goes to the next server.
function httpTransport(token, forms) {
  let sent = 0;
  const spread = (_, init) => fetch(`${urls[forms && !modern ? 0 : sent++ % urls.length]}/mcp`, init);
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  return new StreamableHTTPClientTransport(new URL(`${urls[0]}/mcp`), { requestInit, fetch: spread });
}

async function connect(role, { forms = true, options = {} } = {}) {
  const client = new Client({ name: "test", version: "1" }, {
    capabilities: forms ? { elicitation: { form: {} } } : {},
    versionNegotiation: { mode: modern ? { pin: "2026-07-28" } : "legacy" },
    ...options,
  });
  const peer = { client, shown: [], replies: [] };
  if (forms) {
    client.setRequestHandler("elicitation/create", async ({ params }, context) => {
      peer.shown.push(params);
      const reply = peer.replies.shift();
      return typeof reply === "function" ? reply(context) : reply;
    });
  }
  peer.transport = urls
    ? httpTransport(tokens[role], forms)
    : new StdioClientTransport({ command: binary, args: ["mcp", "main.orch", "--role", role], env: process.env });
  await client.connect(peer.transport);
  // Once it has the list, the client checks each result against its tool's schema.
  peer.tools = Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool]));
  peer.call = (name, args, callOptions) => client.callTool({ name, arguments: args }, callOptions);
  peer.callWithForms = (name, args, ...replies) => {
    Object.assign(peer, { shown: [], replies });
    return peer.call(name, args);
  };
  return peer;
}

async function tools(peer) {
  assert.deepEqual(Object.keys(peer.tools).filter((name) => !name.startsWith("Extra")).sort(), [
    "Shop", "Shop-fail", "Shop-measure", "Shop-mistyped", "Shop-quote", "Shop-refund", "Shop-settle", "Shop-ship",
    "orch-answer-question", "orch-get-run", "orch-list-runs",
  ]);
  assert.equal(peer.tools["Shop-quote"].description, "Price an order.");
  await assert.rejects(peer.call("Shop-hidden", {}), /unknown tool/);

  const first = { message: "hello", "run-session": era, "run-id": `${era}-first` };
  assert.equal(text(await peer.call("Shop", first)), "hello, visit 1");
  assert.equal(text(await peer.call("Shop", first)), "hello, visit 1");
  assert.equal(text(await peer.call("Shop", { message: "again", "run-session": era })), "again, visit 2");

  const quote = await peer.call("Shop-quote", { price: "$12.50", id: 3, session: "own", "run-id": `${era}-quote` });
  const extra = { total: 1, late: "1m", delivery: "collected", extras: [] };
  const result = { total: 12.5, late: "-4m", delivery: { posted: [3] }, extras: [extra] };
  assert.deepEqual(quote.structuredContent, { id: `${era}-quote`, status: "completed", result });

  const file = { name: "cover.png", data: png };
  assert.equal(text(await peer.call("Shop-measure", { cover: file, pages: [file, file] })), "cover.png 4 2");

  for (const [name, args, complaint] of [
    ["Shop-fail", {}, /ended as failed.\nout of stock/],
    ["Shop-mistyped", { value: "seven" }, /not of the skill's type.*\nseven/],
    ["Shop-quote", { price: "cheap", id: 1 }, /price/],
    ["Shop-measure", { cover: { name: "a.png", data: "not base64!" }, pages: [] }, /base64/],
    ["Shop-fail", { "run-id": `${era}-quote` }, /another agent or skill/],
    ["Shop", { message: "hello", tenant: "other" }, /nothing but/],
    ["orch-get-run", { id: "missing" }, /no run/],
  ]) {
    const refused = await peer.call(name, args);
    assert.equal(refused.isError, true, name);
    assert.match(text(refused), complaint);
  }
}

async function forms(peer) {
  const address = { street: "Mill Lane", phones: '["1", "2"]' };
  const shipped = await peer.callWithForms("Shop-ship", {}, accept({ ...address, phones: "[1, {}" }), accept(address), accept({ answer: 3 }));
  assert.equal(text(shipped), "3 to Mill Lane, floor null, 2 phones");
  assert.match(peer.shown[1].message, /^That was not accepted: phones is not valid JSON[^]*Where to\?$/);

  const edits = ["a lot", "$20"].map((amount) => accept({ approve: true, "set.amount": amount }));
  assert.match(text(await peer.callWithForms("Shop-refund", { order: 17 }, ...edits)), /^paid \$20(\.00)? for 17$/);
  assert.match(peer.shown[0].message, /approval:\n\npay .*17/);
  assert.match(peer.shown[1].message, /^That was not accepted: .*amount/);

  assert.match(text(await peer.callWithForms("Shop-refund", { order: 1 }, accept({ approve: false, reason: "Paid in May." }))), /^denied: .*Paid in May/);
  assert.match(text(await peer.callWithForms("Shop-refund", { order: 2 }, { action: "decline" })), /^denied/);

  const { id, status } = (await peer.callWithForms("Shop-refund", { order: 3 }, { action: "cancel" })).structuredContent;
  assert.equal(status, "waiting");
  assert.match(text(await peer.callWithForms("orch-get-run", { id }, accept({ approve: true }))), /^paid \$24.50 for 3$/);
}

// In a session the server withdraws the form. Without one it can only say, afterwards, that the reply came too late.
async function answeredElsewhere(peer) {
  const id = `${era}-elsewhere`;
  let done;
  const approveElsewhere = async ({ mcpReq: { signal } }) => {
    const { approvals } = JSON.parse(await orch("status", id, "--json"));
    await orch("approve", id, approvals[0].id);
    if (!modern && !signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
    return { action: "decline" };
  };
  const result = await peer.callWithForms("Shop-refund", { order: 4, "run-id": id }, (context) => (done = approveElsewhere(context)));
  assert.equal(result.structuredContent.result, "paid $24.50 for 4");
  assert.equal(/did not count/.test(text(result)), modern);
  await done;
}

async function noApproval(peer) {
  const waiting = await peer.callWithForms("Shop-refund", { order: 5 });
  const { id, approvals } = waiting.structuredContent;
  assert.match(text(waiting), /waits for a person to approve/);
  assert.match(text(await peer.call("orch-answer-question", { id, request: approvals[0].id, answer: "true" })), /no tool can give/);
  assert.equal((await peer.call("orch-get-run", { id, wait_seconds: 0 })).structuredContent.status, "waiting");

  const [fetched] = await Promise.all([peer.call("orch-get-run", { id }), sleep(200).then(() => orch("approve", id, approvals[0].id))]);
  assert.equal(text(fetched), "paid $24.50 for 5");
  assert.deepEqual(peer.shown, []);
}

async function questionsWithoutForms(peer) {
  let result = await peer.call("Shop-ship", {});
  assert.match(text(result), /question for the user: "Where to\?"/);
  for (const answer of ['{"street": "Quay", "floor": 2, "phones": []}', "1"]) {
    const { id, approvals } = result.structuredContent;
    result = await peer.call("orch-answer-question", { id, request: approvals[0].id, answer });
  }
  assert.equal(text(result), "1 to Quay, floor 2, 0 phones");
}

// startSettling gives a run's ID, as progress tells it, once the run waits for its event.
async function startSettling(peer, mark, signal) {
  const seen = [];
  await new Promise((resolve, reject) => {
    const onprogress = (progress) => {
      seen.push(progress);
      if (progress.message.startsWith("event go waits")) resolve();
    };
    peer.call("Shop-settle", { mark }, { onprogress, signal }).then((result) => reject(new Error(text(result))), reject);
  });
  assert.deepEqual(seen.map(({ progress }) => progress), seen.map((_, i) => i + 1));
  assert.ok(seen.some(({ message }) => message.startsWith("tool note ok")), JSON.stringify(seen));
  return seen[0].message.match(/^run (\S+)$/)[1];
}

async function finishSettling(peer, id, mark) {
  assert.deepEqual((await peer.call("orch-get-run", { id, wait_seconds: 0 })).structuredContent.events.map(({ name }) => name), ["go"]);
  await orch("send", id, "go", "on");
  assert.equal(text(await peer.call("orch-get-run", { id })), `${mark} on`);
  assert.equal(readFileSync("notes.log", "utf8").split("\n").filter((line) => line === mark).length, 1);
}

async function canceled(peer) {
  const cancel = new AbortController();
  const id = await startSettling(peer, `${era}-canceled`, cancel.signal);
  cancel.abort();
  while (!(await peer.call("orch-list-runs", {})).structuredContent.runs.some((run) => run.id === id)) await sleep(200);
  await finishSettling(peer, id, `${era}-canceled`);
}

async function outlasts(peer, leave) {
  const mark = `${era}-left`;
  const id = await startSettling(peer, mark);
  await leave();
  const next = await connect("approve");
  await finishSettling(next, id, mark);
  await next.client.close();
}

async function otherTokens(peer) {
  const stranger = await connect("stranger");
  assert.match(text(await stranger.call("orch-get-run", { id: `${era}-first` })), /no run/);
  assert.deepEqual((await stranger.call("orch-list-runs", {})).structuredContent.runs, []);
  await stranger.client.close();
  assert.equal(peer.transport.sessionId === undefined, modern);
  if (modern) return;
  const headers = { Authorization: `Bearer ${tokens.run}`, "Mcp-Session-Id": peer.transport.sessionId };
  assert.equal((await fetch(`${urls[0]}/mcp`, { method: "DELETE", headers })).status, 403);
  assert.equal((await fetch(`${urls[1]}/mcp`, { method: "DELETE", headers })).status, 404);
}

async function followsDeploys() {
  const changed = Promise.withResolvers();
  const onChanged = (_, listed) => listed?.some((tool) => tool.name === `Extra_${era}`) && changed.resolve();
  const peer = await connect("run", { options: { listChanged: { tools: { onChanged } } } });
  writeFileSync("extra.orch", `agent Extra_${era} { on message(text: str) -> str { return text } }`);
  await orch("deploy", "extra.orch");
  await changed.promise;
  assert.equal(text(await peer.call(`Extra_${era}`, { message: "new" })), "new");
  await peer.client.close();
}

async function withoutForms() {
  const plain = await connect("approve", { forms: false });
  assert.equal(plain.transport.sessionId, undefined);
  await Promise.all([questionsWithoutForms(plain), noApproval(plain)]);
  await plain.client.close();
}

async function withTheRunRole() {
  const runner = await connect("run");
  await noApproval(runner);
  const shipped = await runner.callWithForms("Shop-ship", {}, accept({ street: "Row", floor: 1, phones: "[]" }), accept({ answer: 2 }));
  assert.equal(text(shipped), "2 to Row, floor 1, 0 phones");
  await runner.client.close();
}

const peer = await connect("approve");
await Promise.all([tools(peer), forms(peer).then(() => answeredElsewhere(peer)), canceled(peer)]);
if (urls) {
  await Promise.all([withoutForms(), withTheRunRole(), otherTokens(peer), followsDeploys()]);
} else if (modern) {
  await withTheRunRole(); // That is a second process on the same file.
}
await outlasts(peer, () => (urls || modern ? peer.client.close() : process.kill(peer.transport.pid, "SIGKILL")));
console.log("passed");
