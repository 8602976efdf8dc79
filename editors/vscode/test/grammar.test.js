"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { before, test } = require("node:test");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const extension = path.join(__dirname, "..");
const repository = path.join(extension, "..", "..");
const read = (...parts) => fs.readFileSync(path.join(...parts), "utf8");

let grammar;

before(async () => {
  await oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
  const [declared] = JSON.parse(read(extension, "package.json")).contributes.grammars;
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async () => textmate.parseRawGrammar(read(extension, declared.path), declared.path),
  });
  grammar = await registry.loadGrammar(declared.scopeName);
});

// Gives each piece of the source with its innermost scope, and whether the source ends with all closed.
function tokenize(source) {
  const tokens = [];
  let stack = textmate.INITIAL;
  for (const line of source.split("\n")) {
    const result = grammar.tokenizeLine(line, stack);
    for (const { startIndex, endIndex, scopes } of result.tokens) {
      tokens.push({ text: line.slice(startIndex, endIndex), scope: scopes.at(-1).replace(/\.orchard$/, "") });
    }
    stack = result.ruleStack;
  }
  return { tokens, closed: stack.depth === 1 };
}

function programs() {
  const found = [];
  for (const name of fs.readdirSync(path.join(repository, "examples"), { recursive: true })) {
    if (name.endsWith(".orch")) {
      found.push([name, read(repository, "examples", name)]);
    }
  }
  for (const name of fs.readdirSync(path.join(repository, "docs"))) {
    const page = name.endsWith(".md") ? read(repository, "docs", name) : "";
    for (const [, code] of page.matchAll(/```orchard\n(.*?)```/gs)) {
      found.push([name, code]);
    }
  }
  return found;
}

test("every example, and all code in the docs, is read to its end with a scope for each word", () => {
  const all = programs();
  assert.ok(all.length > 10);
  for (const [name, source] of all) {
    const { tokens, closed } = tokenize(source);
    assert.ok(closed, `${name} leaves a string, a comment or a brace open`);
    for (const { text, scope } of tokens) {
      assert.ok(!scope.startsWith("invalid"), `${name}: ${text} is marked as invalid`);
      assert.ok(scope !== "source" || !/\w/.test(text), `${name}: ${text} has no scope`);
    }
    for (const [, agent] of source.matchAll(/^agent (\w+)/gm)) {
      assert.ok(tokens.some(({ text, scope }) => text === agent && scope === "entity.name.type"), `${name}: ${agent} is no type`);
    }
  }
});

test("each keyword of the lexer is one here", () => {
  const table = read(repository, "compiler", "internal", "token", "token.go");
  const keywords = [...table.slice(table.indexOf('Agent: "agent"'), table.indexOf("var bySpelling")).matchAll(/"(\w+)"/g)];
  assert.ok(keywords.length > 40);
  for (const [, keyword] of keywords) {
    assert.match(tokenize(keyword).tokens[0].scope, /^(keyword|storage|constant\.language|variable\.language)/, keyword);
  }
});

const scopes = [
  ["#!orchard 3.0", "#!orchard 3.0", "comment.line.pragma"],
  ["/* a /* b */ let */ x", " let ", "comment.block"],
  ["/* a /* b */ c */ let x", "let", "storage.type"],
  ['"http://host"', "http://host", "string.quoted.double"],
  ['"é 🌳 {total * 2}"', "total", "variable.other"],
  ['"{f({ a: "x" })} after"', " after", "string.quoted.double"],
  ['"{{literal}}"', "literal", "string.quoted.double"],
  ['"\\u{e9}"', "\\u{e9}", "constant.character.escape"],
  ['"\\q"', "\\q", "invalid.illegal.escape"],
  ['"""\nsay "if"\n"""', 'say "if"', "string.quoted.triple"],
  ["`\\d {x}`", "\\d {x}", "string.quoted.other.raw"],
  ['"half {typed\nlet x = 1', "let", "storage.type"],
  ["$0.50", "$0.50", "constant.numeric.money"],
  ["sleep(200ms)", "200ms", "constant.numeric.duration"],
  ["0..=n", "..=", "keyword.operator"],
  ["@unsafe", "@unsafe", "entity.name.function.decorator"],
  ["tool refund(order: int)", "refund", "entity.name.function"],
  ["tool refund(order: int)", "int", "support.type"],
  ["let m: map<str, money>", "money", "support.type"],
  ["xs.map(f)", "map", "entity.name.function.member"],
  ["ticket.type", "type", "variable.other.property"],
  ["{ model: cheap }", "model", "variable.other.property"],
  ['ask as int "Which?"', "ask", "keyword.other"],
  ["ask(x)", "ask", "entity.name.function"],
];

for (const [source, piece, scope] of scopes) {
  test(`${JSON.stringify(piece)} in ${JSON.stringify(source)} is ${scope}`, () => {
    assert.equal(tokenize(source).tokens.find(({ text }) => text === piece)?.scope, scope);
  });
}
