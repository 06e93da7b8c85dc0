import js from "@eslint/js";
import globals from "globals";

// Names come from the profiled program, so nothing in the page may parse a string as markup or code.
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map(property => ({property}));

export default [
    js.configs.recommended,
    {
        languageOptions: {ecmaVersion: 2022, globals: globals.browser},
        rules: {
            "eqeqeq": "error",
            "max-len": ["error", 120],
            "no-eval": "error",
            "no-implied-eval": "error",
            "no-new-func": "error",
            "no-restricted-properties": ["error", ...markup],
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
            "semi": "error",
        },
    },
];
