// scripts/test installs these two packages outside the repository, and sets NODE_PATH.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["crates/**/*.{js,mjs,cjs}"], languageOptions: { globals: globals.browser } },
  { files: ["*.cjs", "**/tests/**/*.{js,mjs,cjs}"], languageOptions: { globals: globals.node } },
];
