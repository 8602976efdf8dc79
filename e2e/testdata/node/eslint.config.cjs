"use strict";

// ESLint and these two are the editor extension's packages, which .ci/run puts on NODE_PATH.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [js.configs.recommended, { languageOptions: { globals: globals.node } }];
