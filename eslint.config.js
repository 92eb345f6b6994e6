import js from "@eslint/js";

export default [
  { ignores: ["**/vendor/"] },
  js.configs.recommended,
  {
    // The report's scripts share one scope, so `tsc`, which reads them together, checks the names across files.
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }], eqeqeq: ["error", "smart"], "no-var": "error" },
  },
];
