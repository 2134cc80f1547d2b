const js = require("@eslint/js");
const globals = require("globals");

const nodeGlobals = ["Buffer", "WebAssembly", "performance", "process", "console", "setImmediate"];

module.exports = [
  js.configs.recommended,
  {
    languageOptions: {
      sourceType: "commonjs",
      globals: Object.fromEntries(nodeGlobals.map((name) => [name, "readonly"])),
    },
  },
  { files: ["**/*.mjs"], languageOptions: { sourceType: "module", globals: { ...globals.node, ...globals.worker } } },
  { files: ["src/report/html/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["tests/browser/legible.cjs"], languageOptions: { globals: globals.browser } },
];
