const js = require("@eslint/js");

const nodeGlobals = ["Buffer", "WebAssembly", "performance", "process"];

module.exports = [
  js.configs.recommended,
  {
    languageOptions: {
      sourceType: "commonjs",
      globals: Object.fromEntries(nodeGlobals.map((name) => [name, "readonly"])),
    },
  },
  { files: ["src/report/html/*.js"], languageOptions: { sourceType: "script", globals: { document: "readonly" } } },
];
