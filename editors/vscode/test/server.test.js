"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { test } = require("node:test");
const lsp = require("vscode-languageserver-protocol/node");
const { Editor } = require("./editor");

const library = "// Doubles <b>it</b>.\n/* 🌳 */ fn double(n: int) -> int { n * 2 }\n";

const desk = (code) => `use "lib.orch" as lib
type Ticket { title: str, tags: list<str> }

agent Desk {
    model { provider: mock }
    use files
    state handled: int = 0

    on message(text: str) {
        let ticket = gen as Ticket text
        emit "é 日本 🌳 {ticket}"; ${code}
    }

    tool later() {}
}
`;

const spellings = {
  LF: (text) => text,
  CRLF: (text) => text.replaceAll("\n", "\r\n"),
  "a BOM, on one line": (text) => "\uFEFF" + text.replaceAll("\n", "; "),
};

for (const [spelling, spell] of Object.entries(spellings)) {
  test(`places are right after text that is not ASCII, with ${spelling}`, async (t) => {
    const editor = await Editor.start(t, { "lib.orch": library });
    await editor.type("desk.orch", spell(desk("tiket.title + ticket.title")));
    assert.deepEqual(await editor.marked("desk.orch"), ["tiket"]);

    const hover = await editor.askAfter(lsp.HoverRequest, "desk.orch", "+ tic");
    assert.equal(hover.contents.value, "```orchard\nticket: Ticket\n```");
    assert.equal(editor.textAt("desk.orch", hover.range), "ticket");

    const field = await editor.askAfter(lsp.DefinitionRequest, "desk.orch", "+ ticket.ti");
    assert.equal(editor.textAt("desk.orch", field.range), "title");

    const offers = await editor.askAfter(lsp.CompletionRequest, "desk.orch", '"; tik');
    const { textEdit } = offers.find(({ label }) => label === "ticket");
    await editor.type("desk.orch", editor.edited("desk.orch", [textEdit]));
    assert.deepEqual(await editor.diagnostics("desk.orch"), []);
  });
}

test("a diagnostic has the checker's severity and hint, and goes when its file is closed", async (t) => {
  const editor = await Editor.start(t);
  await editor.type("untitled:1", "fn f(count: int) {\n    let spare = 1\n    cuont\n}");
  const found = (await editor.diagnostics("untitled:1")).map(({ severity, message }) => [severity, message]);
  assert.deepEqual(found, [
    [lsp.DiagnosticSeverity.Warning, 'unused binding "spare"\nhint: remove it, or start its name with _'],
    [lsp.DiagnosticSeverity.Error, 'undefined name "cuont"\nhint: did you mean "count"?'],
  ]);
  await editor.close("untitled:1");
  assert.deepEqual(await editor.diagnostics("untitled:1"), []);
});

test("an import is read from its unsaved buffer, and otherwise from disk", async (t) => {
  const editor = await Editor.start(t, { "lib.orch": library });
  await editor.type("desk.orch", desk("lib.triple(1)"));
  assert.deepEqual(await editor.marked("desk.orch"), ["triple"]);
  await editor.type("lib.orch", library);
  await editor.type("lib.orch", library + "fn triple(n: int) -> int { n * 3 }");
  assert.deepEqual(await editor.marked("desk.orch"), []);
  await editor.close("lib.orch");
  assert.deepEqual(await editor.marked("desk.orch"), ["triple"]);

  editor.write("lib.orch", "fn triple(n: int) -> int { missing }");
  const changes = [{ uri: editor.uri("lib.orch"), type: lsp.FileChangeType.Changed }];
  await editor.connection.sendNotification(lsp.DidChangeWatchedFilesNotification.type, { changes });
  assert.deepEqual(await editor.marked("desk.orch"), []);
  assert.deepEqual(await editor.marked("lib.orch"), ["missing"]);
});

test("hover and definition cross an import, in half-typed code", async (t) => {
  const editor = await Editor.start(t, { "lib.orch": library });
  await editor.type("desk.orch", desk("if lib.double(ticket."));
  const hover = await editor.askAfter(lsp.HoverRequest, "desk.orch", "lib.dou");
  assert.equal(hover.contents.value, "```orchard\nfn double(n: int) -> int\n```\nDoubles \\<b\\>it\\</b\\>.");
  const place = await editor.askAfter(lsp.DefinitionRequest, "desk.orch", "lib.dou");
  assert.equal(place.uri, editor.uri("lib.orch"));
  assert.equal(editor.textAt("lib.orch", place.range), "double");
  assert.equal(await editor.askAfter(lsp.HoverRequest, "desk.orch", "é 日"), null);
  assert.equal(await editor.ask(lsp.DefinitionRequest, "desk.orch", { position: { line: 999, character: 999 } }), null);
});

test("completion offers names, fields, methods, pack tools and keys in half-typed code", async (t) => {
  const editor = await Editor.start(t, { "lib.orch": library });
  const { Field, Function, Method, Property, Variable } = lsp.CompletionItemKind;
  for (const [code, label, kind, detail] of [
    ["let n = (han", "handled", Variable, /^state handled: int/],
    ["later(ticket.", "title", Field, /^title: str$/],
    ["ticket.tags.map((tag) => tag.", "trim", Method, /^trim\(\) -> str$/],
    ["read_", "read_file", Function, /^tool read_file\(path: str/],
    ["delegate text with { ", "max_steps", Property, /^$/],
  ]) {
    await editor.type("desk.orch", desk(code));
    const offers = await editor.askAfter(lsp.CompletionRequest, "desk.orch", `; ${code}`);
    const offer = offers.find((item) => item.label === label);
    assert.equal(offer?.kind, kind, code);
    assert.match(offer.detail ?? "", detail);
  }
  await editor.type("desk.orch", "agent A {\n    policy { max_");
  const keys = await editor.askAfter(lsp.CompletionRequest, "desk.orch", "max_");
  assert.ok(keys.some(({ label }) => label === "max_spend"));
});

test("the outline is whole though a brace is open", async (t) => {
  const editor = await Editor.start(t, { "lib.orch": library });
  await editor.type("desk.orch", desk("if ticket.title {"));
  const symbols = await editor.ask(lsp.DocumentSymbolRequest, "desk.orch");
  const names = (symbol) => [editor.textAt("desk.orch", symbol.selectionRange), ...(symbol.children ?? []).map(({ name }) => name)];
  assert.deepEqual(symbols.map(names), [["lib"], ["Ticket", "title", "tags"], ["Desk", "model", "files", "handled", "message", "later"]]);
});

test("formatting keeps CRLF and strings, and leaves broken code alone", async (t) => {
  const editor = await Editor.start(t);
  const format = () => editor.ask(lsp.DocumentFormattingRequest, "f.orch", { options: { tabSize: 2, insertSpaces: true } });
  await editor.type("f.orch", '\uFEFFfn f(){\r\n"é  🌳"+"x"\r\n} // 🌳');
  assert.equal(editor.edited("f.orch", await format()), 'fn f() {\r\n    "é  🌳" + "x"\r\n} // 🌳\r\n');
  await editor.type("f.orch", "fn f(){\n1+");
  assert.deepEqual(await format(), []);
});

test("a bad request gets an error, and the server goes on to a clean exit that leaves nothing behind", async (t) => {
  const editor = await Editor.start(t);
  assert.equal(editor.capabilities.textDocumentSync.change, lsp.TextDocumentSyncKind.Full);
  await assert.rejects(editor.ask(lsp.DocumentSymbolRequest, "closed.orch"), /is not open/);
  await assert.rejects(editor.ask(lsp.HoverRequest, "closed.orch", { position: "here" }), { code: lsp.ErrorCodes.InvalidParams });
  await editor.connection.sendRequest(lsp.ShutdownRequest.type);
  await editor.connection.sendNotification(lsp.ExitNotification.type);
  assert.deepEqual(await editor.exited, [0, null]);
  assert.deepEqual(fs.readdirSync(editor.folder), []);
});

test("an exit with no shutdown before it has code 1", async (t) => {
  const editor = await Editor.start(t);
  await editor.connection.sendNotification(lsp.ExitNotification.type);
  assert.deepEqual(await editor.exited, [1, null]);
});
