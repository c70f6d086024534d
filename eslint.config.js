import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  { ignores: ["hub/web/"], languageOptions: { globals: globals.node } },
  { files: ["hub/web/**", "tests/browser/**"], languageOptions: { globals: globals.browser } },
  { files: ["hub/web/sw.js"], languageOptions: { globals: globals.serviceworker } },
];
