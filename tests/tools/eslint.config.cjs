"use strict";

const { configs } = require("@eslint/js");

const globals = { process: "readonly", __dirname: "readonly", __filename: "readonly" };
module.exports = [configs.recommended, { languageOptions: { globals } }];
