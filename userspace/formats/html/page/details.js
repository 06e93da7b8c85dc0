// The panel of one function: its figures, its source, its callers and its callees.
import {gauge} from "./columns.js";
import {button, element, part} from "./dom.js";
import {grouped, inFull} from "./format.js";
import {functionsOf} from "./matches.js";
import {functionFacts, functionName} from "./names.js";
import {excerpts, hotLines} from "./source.js";

/**
 * @typedef {import("./calls.js").Calls} Calls
 * @typedef {Record<"select" | "focus" | "hide", (fn: number) => void>} FunctionActions
 */

const [NEIGHBOURS_LISTED, EXCERPTS_LISTED] = [12, 4];

/**
 * @param {string} id
 * @param {string} title
 * @param {HTMLElement[]} entries
 */
function detailSection(id, title, entries) {
    return Object.assign(element("section", "", element("h3", "", title), ...entries), {id, hidden: !entries.length});
}

/**
 * @param {Calls} calls
 * @param {FunctionActions} actions
 * @param {import("./calls.js").Amounts} amounts
 */
function neighbourList(calls, actions, amounts) {
    const ranked = amounts.ranked();
    const left = ranked.length - NEIGHBOURS_LISTED;
    return [...ranked.slice(0, NEIGHBOURS_LISTED).map(fn => button("entry", () => actions.select(fn),
        gauge(calls, amounts.at(fn)), functionName(calls.profile, fn))),
    ...left > 0 ? [element("div", "quiet", `and ${grouped(left)} more`)] : []];
}

/**
 * @param {Calls} calls
 * @param {number} fn  Or -1.
 * @param {FunctionActions} actions
 */
export function showDetails(calls, fn, actions) {
    const {profile} = calls;
    part("details").hidden = fn < 0;
    if (fn < 0)
        return part("details").replaceChildren();
    const {callers, callees} = calls.neighbours(fn);
    const {name, marker} = profile.functions[fn];
    const [above, below] = calls.event.name === "live" ? ["Held by", "Holds"] : ["Callers", "Callees"];
    const lines = marker ? [] : hotLines(calls, functionsOf(profile, `owner:${name}`));
    /** @type {(title: string, amounts: import("./calls.js").Amounts) => HTMLElement} */
    const figure = (title, amounts) =>
        element("span", "figure", element("span", "quiet", `${title} `), inFull(calls, amounts.at(fn)));
    /** @type {(kind: string, text: string, title: string, action: () => void) => HTMLElement} */
    const control = (kind, text, title, action) => Object.assign(button(`control ${kind}`, action, text), {title});
    part("details").replaceChildren(
        element("div", "details-heading", element("h2", "", functionName(profile, fn)),
            figure("Total", calls.total), figure("Self", calls.self), element("span", "buttons",
                control("focus", "Focus", "Merge all its calls into one graph (f)", () => actions.focus(fn)),
                control("hide", "Hide", "Leave it out of every stack (h)", () => actions.hide(fn)),
                control("close", "×", "Close", () => actions.select(-1)))),
        element("div", "details-facts", ...functionFacts(profile, fn)),
        element("div", "details-body",
            detailSection("hot-lines", "Source", excerpts(calls, lines, EXCERPTS_LISTED, null)),
            element("div", "neighbours", detailSection("callers", above, neighbourList(calls, actions, callers)),
                detailSection("callees", below, neighbourList(calls, actions, callees)))));
}
