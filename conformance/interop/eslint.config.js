// ESLint runs at the top of the repository, so that it reaches dawg's scripts too.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["conformance/**", "**/*.cjs"], languageOptions: { globals: globals.node } },
  { files: ["servers/dawg/src/web/page/**/*.js"], languageOptions: { globals: globals.browser } },
];
