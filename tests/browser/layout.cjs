// Holds each HTML report that tests/cli/reports.rs names to being legible.
"use strict";

const { pathToFileURL } = require("node:url");
const visit = require("./browser.cjs");
const assertLegible = require("./legible.cjs");

(async () => {
  for (const file of process.argv.slice(2)) await visit(pathToFileURL(file).href, assertLegible);
})();
