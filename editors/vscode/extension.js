"use strict";

const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function activate(context) {
  const command = workspace.getConfiguration("orchard").get("path");
  // An import may change on disk while it is not open.
  const fileEvents = workspace.createFileSystemWatcher("**/*.orch");
  context.subscriptions.push(fileEvents);
  const documentSelector = [
    { language: "orchard", scheme: "file" },
    { language: "orchard", scheme: "untitled" },
  ];
  client = new LanguageClient("orchard", "Orchard", { command, args: ["lsp"] }, { documentSelector, synchronize: { fileEvents } });
  await client.start();
}

function deactivate() {
  return client?.stop();
}

module.exports = { activate, deactivate };
