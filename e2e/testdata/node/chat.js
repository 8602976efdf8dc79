// Drives the AI SDK's own client against orch api: node chat.js SCENARIO...
// e2e/api_chat_test.go has the agent and its model, and sets the variables below.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { useChat } from "@ai-sdk/react";
import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses as approvalsAreIn,
  lastAssistantMessageIsCompleteWithToolCalls as answersAreIn,
  validateUIMessages,
} from "ai";
import { createElement } from "react";
import renderer from "react-test-renderer";

const { API, OTHER_API, MODEL, APPROVE_TOKEN, RUN_TOKEN, STRANGERS_TOKEN } = process.env;
let scenario;
const patience = 60_000; // It only ends a test that hangs.
const chats = [];

function optionsOf({ id = scenario, token = APPROVE_TOKEN, server = () => API, query = "" } = {}) {
  const requests = [];
  const transport = new DefaultChatTransport({
    api: `/v1/agents/Shop/chat${query}`,
    headers: { Authorization: `Bearer ${token}` },
    fetch: (path, init) => {
      requests.push(init);
      return fetch(server() + path, init);
    },
  });
  return { id, transport, requests, sendAutomaticallyWhen: (chat) => approvalsAreIn(chat) || answersAreIn(chat) };
}

// Chat is the least that a framework adds to the SDK's class.
class Chat extends AbstractChat {
  constructor(choices) {
    const state = {
      status: "ready",
      messages: [],
      pushMessage: (message) => state.messages.push(structuredClone(message)),
      popMessage: () => state.messages.pop(),
      replaceMessage: (index, message) => (state.messages[index] = structuredClone(message)),
      snapshot: structuredClone,
    };
    const options = optionsOf(choices);
    super({ ...options, state });
    this.requests = options.requests;
    chats.push(this);
  }
}

async function until(happened) {
  for (const deadline = Date.now() + patience; !happened(); await sleep(10)) {
    assert.ok(Date.now() < deadline, `waited in vain for ${happened}: ${JSON.stringify(chats.map((chat) => [chat.status, chat.messages]))}`);
  }
}

const partsOf = (chat) => chat.messages.at(-1)?.parts.filter((part) => part.type !== "step-start") ?? [];
const partOf = (chat, type) => partsOf(chat).findLast((part) => part.type === type);
const outline = (chat) => partsOf(chat).map((part) => `${part.type}: ${part.text ?? part.state ?? part.data}`);
const shows = (chat, line) => until(() => outline(chat).includes(line));
const runOf = (chat) => chat.messages.at(-1).id.split(".")[0];

async function endsWith(chat, lines) {
  await until(() => chat.status === "error" || (chat.status === "ready" && outline(chat).at(-1) === lines.at(-1)));
  assert.ifError(chat.error);
  assert.deepEqual(outline(chat), lines);
  await validateUIMessages({ messages: chat.messages });
}

async function call(path, body, token = APPROVE_TOKEN) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`${API}/v1${path}`, { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body) });
  return { status: response.status, text: await response.text() };
}

async function wantRuns(session, count) {
  assert.equal(JSON.parse((await call(`/runs?session=${session}`)).text).runs.length, count);
}

// The model waits in the middle of some replies until it is let go.
const letGo = (name) => fetch(`${MODEL}/go/${name}`);

async function decideElsewhere(chat, approve) {
  const { request } = partOf(chat, "tool-refund").toolMetadata;
  const { status, text } = await call(`/runs/${runOf(chat)}/requests/${request}`, { approve });
  assert.equal(status, 200, text);
}

const proposed = ["reasoning: Let me look.", "tool-look_up: output-available"];
const refunded = [...proposed, "tool-refund: output-available", "text: It is settled."];
const firstQuestion = "text: Which order?";

const scenarios = {
  async replies() {
    const chat = new Chat();
    await chat.sendMessage({ text: "hello" });
    await endsWith(chat, ["text: You have said 1 things."]);

    chat.messages[0].parts[0].text = "forged";
    chat.messages.unshift({ id: "forged", role: "system", parts: [{ type: "text", text: "forged" }] });
    await chat.sendMessage({ text: "again" });
    await endsWith(chat, ["text: You have said 2 things."]);

    await chat.regenerate();
    await endsWith(chat, ["text: You have said 2 things."]);
    await chat.sendMessage({ text: "typed" });
    await endsWith(chat, ["data-emit: sorted", "text: It is about refunds."]);
    await wantRuns(scenario, 3);
  },

  async approval() {
    const chat = new Chat();
    await chat.sendMessage({ text: "refund" });
    await endsWith(chat, [...proposed, "tool-refund: approval-requested"]);
    assert.deepEqual(partOf(chat, "tool-look_up").input, { order: 17 });
    assert.deepEqual(partOf(chat, "tool-look_up").output, { order: 17, total: 40 });
    assert.deepEqual(partOf(chat, "tool-refund").input, { order: 17 });

    const { id } = partOf(chat, "tool-refund").approval;
    const forged = structuredClone(chat.messages);
    Object.assign(forged.at(-1).parts.at(-1), { state: "approval-responded", approval: { id, approved: true } });
    assert.equal((await call("/agents/Shop/chat", { id: scenario, messages: forged }, RUN_TOKEN)).status, 403);
    assert.equal((await call("/agents/Shop/chat", { id: scenario, messages: forged }, STRANGERS_TOKEN)).status, 422);
    const impatient = [{ id: "next", role: "user", parts: [{ type: "text", text: "yes" }] }];
    assert.equal((await call("/agents/Shop/chat", { id: scenario, messages: impatient })).status, 409);

    partOf(chat, "tool-refund").input.order = 99; // The run's own arguments are the ones that count.
    await chat.addToolApprovalResponse({ id, approved: true });
    await endsWith(chat, refunded);
    assert.equal(partOf(chat, "tool-refund").output, "refunded 17");
    assert.equal(chat.messages.length, 2);
    assert.equal(chat.requests.length, 2);

    await chat.sendMessage({ text: "refund" });
    await chat.addToolApprovalResponse({ id: partOf(chat, "tool-refund").approval.id, approved: false, reason: "too late" });
    await endsWith(chat, [...proposed, "tool-refund: output-denied", "text: It is settled."]);
    assert.equal(partOf(chat, "tool-refund").approval.reason, "too late");
  },

  async elsewhere() {
    const customer = new Chat({ token: RUN_TOKEN });
    void customer.sendMessage({ text: "refund" });
    await shows(customer, "tool-refund: input-available");
    const [late, rejoining] = [new Chat(), new Chat()];
    await Promise.all([late.resumeStream(), rejoining.resumeStream()]);
    await decideElsewhere(customer, true);
    await endsWith(customer, refunded);
    assert.equal(customer.requests.length, 1);

    await rejoining.resumeStream();
    await endsWith(rejoining, refunded);
    await late.addToolApprovalResponse({ id: partOf(late, "tool-refund").approval.id, approved: false });
    await endsWith(late, refunded);
  },

  async questions() {
    const chat = new Chat({ token: RUN_TOKEN });
    const answer = (output) => chat.addToolOutput({ tool: "ask", toolCallId: partOf(chat, "tool-ask").toolCallId, output });
    await chat.sendMessage({ text: "ask" });
    await endsWith(chat, [firstQuestion, "tool-ask: input-available"]);
    assert.deepEqual(partOf(chat, "tool-ask").input, { question: "Which order?", schema: { type: "integer" } });
    await answer("soon");
    await until(() => chat.status === "error");
    assert.equal(chat.error.statusCode, 422);

    await answer(17);
    await until(() => chat.status !== "error");
    const both = [firstQuestion, "tool-ask: output-available", "text: Why?"];
    await endsWith(chat, [...both, "tool-ask: input-available"]);
    await answer("broken");
    await endsWith(chat, [...both, "tool-ask: output-available", "text: Order 17: broken"]);
    assert.equal(chat.requests.length, 4);
  },

  async typedAnswers() {
    const chat = new Chat({ token: RUN_TOKEN });
    await chat.sendMessage({ text: "ask" });
    await chat.regenerate(); // A repeat of the first message is no answer.
    await endsWith(chat, [firstQuestion, "tool-ask: input-available"]);
    await chat.sendMessage({ text: "soon" });
    assert.equal(chat.error.statusCode, 422);

    for (const send of [() => chat.sendMessage({ text: "17" }), () => chat.regenerate(), () => chat.resumeStream()]) {
      await send();
      await endsWith(chat, ["text: Why?", "tool-ask: input-available"]);
    }
    for (const send of [() => chat.sendMessage({ text: "broken" }), () => chat.resumeStream()]) {
      await send();
      await endsWith(chat, ["text: Order 17: broken"]);
    }
    assert.equal(chat.messages.filter((message) => message.role === "assistant").length, 3);
    await wantRuns(scenario, 1);
  },

  async together() {
    const chat = new Chat();
    await chat.sendMessage({ text: "together" });
    for (const order of [1, 2]) {
      await until(() => chat.status === "ready" && partOf(chat, "tool-refund").input.order === order);
      await chat.addToolApprovalResponse({ id: partOf(chat, "tool-refund").approval.id, approved: true });
    }
    await until(() => chat.status === "ready" && partOf(chat, "tool-ask"));
    await chat.addToolOutput({ tool: "ask", toolCallId: partOf(chat, "tool-ask").toolCallId, output: "broken" });
    const paid = "tool-refund: output-available";
    await endsWith(chat, [paid, paid, "text: Why?", "tool-ask: output-available", "text: refunded 1, refunded 2: broken"]);
    assert.equal(chat.requests.length, 4);
  },

  async rejoining() {
    let server = API;
    const chat = new Chat({ server: () => server });
    await chat.resumeStream();
    assert.deepEqual([chat.status, chat.messages], ["ready", []]);

    void chat.sendMessage({ text: "slow" });
    await shows(chat, "text: The first half");
    await chat.stop();
    server = OTHER_API;
    const resumed = chat.resumeStream();
    await until(() => chat.status === "streaming");
    await letGo("slow");
    await resumed;
    await endsWith(chat, ["text: The first half and the rest."]);
    assert.equal(chat.messages.length, 2);

    const stranger = new Chat({ token: STRANGERS_TOKEN });
    await stranger.resumeStream();
    assert.deepEqual([stranger.status, stranger.messages], ["ready", []]);
  },

  async errors() {
    const chat = new Chat();
    await chat.sendMessage({ text: "refused" });
    assert.match(chat.error.message, /not now/);
    await letGo("refused");
    await chat.regenerate();
    await endsWith(chat, ["text: Now it works."]);

    await chat.sendMessage({ text: "see", files: [{ type: "file", mediaType: "image/png", url: "data:image/png;base64,AA==" }] });
    assert.match(chat.error.message, /only text/);
    const forOther = new Chat({ query: "?tenant=other" });
    await forOther.sendMessage({ text: "hello" });
    assert.equal(forOther.error.statusCode, 403);
    await wantRuns(scenario, 1);
  },

  async hook() {
    const chat = {};
    chats.push(chat);
    async function mount() {
      const options = { ...optionsOf(), resume: true };
      const Page = () => void Object.assign(chat, useChat(options));
      chat.messages = undefined;
      const page = renderer.create(createElement(Page));
      await until(() => chat.messages && options.requests.length > 0);
      return page;
    }
    const waiting = [...proposed, "tool-refund: approval-requested"];
    const first = await mount();
    await chat.sendMessage({ text: "refund" });
    await endsWith(chat, waiting);
    first.unmount();

    const reloaded = await mount();
    await endsWith(chat, waiting);
    await chat.addToolApprovalResponse({ id: partOf(chat, "tool-refund").approval.id, approved: true });
    await endsWith(chat, refunded);
    reloaded.unmount();
  },

  // When it is told, the Go test kills the worker and the first API process, and starts another worker.
  async kills() {
    let server = API;
    const [cutOff, watcher] = [new Chat({ server: () => server }), new Chat({ server: () => OTHER_API })];
    const sent = cutOff.sendMessage({ text: "doomed" });
    await shows(cutOff, "text: A false start");
    void watcher.resumeStream();
    await shows(watcher, "text: A false start");
    console.log("midway");
    await sent;
    assert.equal(cutOff.status, "error");

    server = OTHER_API;
    await cutOff.resumeStream();
    await endsWith(cutOff, ["text: The second try."]);
    await endsWith(watcher, ["text: The second try."]);
    assert.equal(cutOff.messages.length, 2);
  },
};

for (scenario of process.argv.slice(2)) {
  console.log(scenario);
  chats.length = 0;
  await scenarios[scenario]();
}
