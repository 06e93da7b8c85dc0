// The side panel: one function with its callers, callees and lines, or else the hottest functions.
import {gauge} from "./columns.js";
import {button, element, part} from "./dom.js";
import {changeOf, inFull} from "./format.js";
import {functionFacts, functionName} from "./names.js";

/**
 * @typedef {import("./calls.js").Calls} Calls
 * @typedef {{select: (fn: number) => void, focus: (fn: number) => void}} Actions
 */

const LISTED = 12;

/**
 * @param {string} id
 * @param {string} title
 * @param {HTMLElement[]} entries
 * @param {number} count  How many there are in all.
 */
function panelSection(id, title, entries, count) {
    const section = element("section", "", element("h3", "", title), ...entries);
    if (count > entries.length)
        section.append(element("div", "quiet", `and ${(count - entries.length).toLocaleString("en")} more`));
    return Object.assign(section, {id, hidden: !count});
}

/**
 * @param {Calls} calls
 * @param {Actions} actions
 * @param {string} id
 * @param {string} title
 * @param {import("./calls.js").Amounts} amounts
 */
function functionList(calls, actions, id, title, amounts) {
    const ranked = amounts.ranked();
    if (calls.profile.diff)
        ranked.sort((a, b) => Math.abs(changeOf(amounts.at(b))) - Math.abs(changeOf(amounts.at(a))));
    return panelSection(id, title, ranked.slice(0, LISTED).map(fn => button("entry", () => actions.select(fn),
        gauge(calls, amounts.at(fn)), functionName(calls.profile, fn))), ranked.length);
}

/**
 * @param {Calls} calls
 * @param {number} fn
 */
function lineList(calls, fn) {
    const {lines} = calls.profile;
    const ranked = calls.byLine.ranked().filter(line => lines[line].fn === fn);
    return panelSection("hot-lines", "Hot lines", ranked.slice(0, LISTED).map(line =>
        element("div", "entry", gauge(calls, calls.byLine.at(line)),
            element("div", "line", element("div", "source", element("bdi", "", lines[line].source)),
                element("div", "code", lines[line].text)))), ranked.length);
}

/**
 * @param {Calls} calls
 * @param {number} fn  Or -1.
 * @param {Actions} actions
 */
export function showDetails(calls, fn, actions) {
    const {profile} = calls;
    if (fn < 0) {
        part("details").replaceChildren(
            functionList(calls, actions, "hottest", profile.diff ? "Largest changes in self" : "Most self", calls.self),
            element("p", "quiet", "Choose a box or a row to see its callers, callees and hot lines."));
        return;
    }
    const {callers, callees} = calls.neighbours(fn);
    part("details").replaceChildren(
        element("h2", "", functionName(profile, fn)), ...functionFacts(profile, fn),
        element("dl", "", element("dt", "", "Total"), element("dd", "", inFull(calls, calls.total.at(fn))),
            element("dt", "", "Self"), element("dd", "", inFull(calls, calls.self.at(fn)))),
        button("control focus", () => actions.focus(fn), "Focus on this function"),
        lineList(calls, fn),
        functionList(calls, actions, "callers", "Callers", callers),
        functionList(calls, actions, "callees", "Callees", callees));
}
