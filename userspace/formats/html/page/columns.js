// What the table of functions shows.
import {element} from "./dom.js";
import {brief, changeOf, quantity} from "./format.js";
import {functionName} from "./names.js";
import {NO_CHANGE, WITHIN_DRIFT, judge, verdictText} from "./significance.js";

/**
 * @typedef {import("./calls.js").Calls} Calls
 * @typedef {import("./calls.js").Amounts} Amounts
 * @typedef {import("./table.js").Column} Column
 */

const VERDICT_CLASSES = {higher: "greater", lower: "less", [NO_CHANGE]: "quiet", [WITHIN_DRIFT]: "doubtful"};

/**
 * A share over its bar, or a change in its colour.
 * @param {Calls} calls
 * @param {import("./calls.js").Amount} amount
 */
export function gauge(calls, amount) {
    const made = element("span", "gauge", brief(calls, amount));
    if (calls.profile.test) {
        const verdict = judge(calls.profile.test, amount);
        made.classList.add(VERDICT_CLASSES[verdict]);
        made.title = verdictText(verdict);
    } else {
        made.style.backgroundSize = `${100 * amount.total / calls.whole.total}% 100%`;
    }
    return made;
}

/**
 * @param {Calls} calls
 * @param {string} title
 * @param {Amounts} amounts
 * @returns {Column[]}
 */
function amountColumns(calls, title, amounts) {
    /** @type {(title: string, key: (row: number) => number) => Column} */
    const plain = (heading, key) =>
        ({title: heading, kind: "number", key, cell: row => quantity(key(row), calls.event.unit)});
    /** @param {number} row */
    const cell = row => gauge(calls, amounts.at(row));
    if (!calls.profile.diff)
        return [{title, kind: "number", key: row => amounts.total[row], cell},
            plain(calls.event.unit === "nanoseconds" ? "Time" : "Amount", row => amounts.total[row])];
    return [{title: `${title} ±`, kind: "number", key: row => Math.abs(changeOf(amounts.at(row))), cell},
        plain("Before", row => amounts.at(row).before),
        plain("After", row => amounts.total[row] - amounts.at(row).before)];
}

/**
 * @param {string} title
 * @param {string} kind
 * @param {(row: number) => string} key
 * @returns {Column}
 */
function textColumn(title, kind, key) {
    return {title, kind, key, cell: row => Object.assign(element("bdi", "", key(row)), {title: key(row)})};
}

/**
 * @param {Calls} calls
 * @returns {Column[]}
 */
export function functionColumns(calls) {
    const {functions, groups} = calls.profile;
    return [...amountColumns(calls, "Self", calls.self), ...amountColumns(calls, "Total", calls.total),
        {title: "Function", kind: "wide", key: fn => functions[fn].name, cell: fn => functionName(calls.profile, fn)},
        textColumn("Package", "package", fn => groups[functions[fn].group].name),
        textColumn("Source", "source", fn => functions[fn].source)];
}
