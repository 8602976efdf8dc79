"use strict";

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const lsp = require("vscode-languageserver-protocol/node");
const { TextDocument } = require("vscode-languageserver-textdocument");

// Editor drives one `orch lsp` in a folder of its own. Positions are worked out by VS Code's own library.
class Editor {
  #documents = new Map();
  #diagnostics = new Map();

  static async start(t, files = {}) {
    const editor = new Editor();
    editor.folder = fs.mkdtempSync(path.join(os.tmpdir(), "orchard é #"));
    for (const [name, text] of Object.entries(files)) {
      editor.write(name, text);
    }
    const server = spawn(process.env.ORCH ?? "orch", ["lsp"], { cwd: editor.folder, stdio: ["pipe", "pipe", "inherit"] });
    editor.exited = once(server, "exit");
    editor.connection = lsp.createProtocolConnection(server.stdout, server.stdin);
    t.after(async () => {
      editor.connection.dispose();
      server.kill();
      await editor.exited;
      fs.rmSync(editor.folder, { recursive: true });
    });
    editor.connection.onNotification(lsp.PublishDiagnosticsNotification.type, ({ uri, diagnostics }) => {
      editor.#diagnostics.set(uri, diagnostics);
    });
    editor.connection.listen();
    const hello = { processId: process.pid, rootUri: null, capabilities: {} };
    editor.capabilities = (await editor.connection.sendRequest(lsp.InitializeRequest.type, hello)).capabilities;
    await editor.connection.sendNotification(lsp.InitializedNotification.type, {});
    return editor;
  }

  uri(name) {
    return name.startsWith("untitled:") ? name : pathToFileURL(path.join(this.folder, name)).href;
  }

  write(name, text) {
    fs.writeFileSync(path.join(this.folder, name), text);
  }

  // Opens the document with this text, or changes it to that.
  async type(name, text) {
    const uri = this.uri(name);
    const version = (this.#documents.get(name)?.version ?? 0) + 1;
    this.#documents.set(name, TextDocument.create(uri, "orchard", version, text));
    if (version === 1) {
      await this.connection.sendNotification(lsp.DidOpenTextDocumentNotification.type, { textDocument: { uri, languageId: "orchard", version, text } });
    } else {
      await this.connection.sendNotification(lsp.DidChangeTextDocumentNotification.type, { textDocument: { uri, version }, contentChanges: [{ text }] });
    }
  }

  async close(name) {
    this.#documents.delete(name);
    await this.connection.sendNotification(lsp.DidCloseTextDocumentNotification.type, { textDocument: { uri: this.uri(name) } });
  }

  #document(name) {
    return this.#documents.get(name) ?? TextDocument.create(this.uri(name), "orchard", 0, fs.readFileSync(path.join(this.folder, name), "utf8"));
  }

  textAt(name, range) {
    return this.#document(name).getText(range);
  }

  edited(name, edits) {
    return TextDocument.applyEdits(this.#document(name), edits);
  }

  ask(request, name, more = {}) {
    return this.connection.sendRequest(request.type, { textDocument: { uri: this.uri(name) }, ...more });
  }

  // Asks with the cursor just after the first place where the document has `before`.
  askAfter(request, name, before) {
    const document = this.#document(name);
    return this.ask(request, name, { position: document.positionAt(document.getText().indexOf(before) + before.length) });
  }

  // The server answers in order, so once it has refused an unknown request it has published all that it will.
  async diagnostics(name) {
    await this.connection.sendRequest("test/unknown").catch((error) => {
      if (error.code !== lsp.ErrorCodes.MethodNotFound) {
        throw error;
      }
    });
    return this.#diagnostics.get(this.uri(name));
  }

  async marked(name) {
    return (await this.diagnostics(name)).map(({ range }) => this.textAt(name, range));
  }
}

module.exports = { Editor };
