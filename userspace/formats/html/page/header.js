// The top of the page: what was profiled, the figures of what is chosen, the menus that choose it, and warnings.
import {element, fillMenu, part} from "./dom.js";
import {counted, inFull, percent, quantity} from "./format.js";
import {PROCESSES, THREADS} from "./payload.js";

/** As in summary.c: a share is then within 5 points, 19 times in 20. */
const ENOUGH_SAMPLES = 400;

/** @param {import("./calls.js").Calls} calls */
export function showFigures(calls) {
    const {profile, event, whole} = calls;
    const amount = profile.diff ? inFull(calls, whole) : quantity(whole.total, event.unit);
    // Rounded down, as in the summary, so that 100% means all.
    const completePerMille = Math.floor(1000 * whole.complete / whole.samples);
    const figures = event.sampled && whole.samples
        ? [counted(whole.samples, "sample"), `${percent(completePerMille, 1000)} of stacks complete`] : [];
    part("facts").replaceChildren(
        element("span", "", Object.assign(element("b", "", amount), {id: "chosen"}),
            ` ${event.phrase.replace(/^bytes | bytes$|^calls$/, "")}`),
        ...[...figures, ...profile.facts].map(fact => element("span", "", fact)));
    part("facts").children[0].toggleAttribute("hidden", profile.diff);
    const error = Math.ceil(98 / Math.sqrt(whole.samples));
    const sparse = event.sampled && whole.samples && whole.samples < ENOUGH_SAMPLES
        ? [`This view rests on only ${figures[0]}, so a share may be off by ${error} points.`] : [];
    part("warnings").replaceChildren(...[...sparse, ...profile.warnings].map(warning => element("div", "", warning)));
}

/**
 * A menu with a single real entry is no choice, and is hidden.
 * @param {import("./payload.js").Profile} profile
 * @param {import("./address.js").State} state
 * @param {number} process  Or -1 for all.
 */
export function showMenus({events, facets}, state, process) {
    /** @type {(id: string, all: string, values: {name: string}[], chosen: string) => void} */
    const fill = (id, all, values, chosen) => {
        /** @type {[string, string][]} */
        const entries = values.map(({name}) => [name, name]);
        fillMenu(id, [["", all], ...entries], chosen).hidden = values.length < 2 && !chosen;
    };
    const event = events.find(({name}) => name === state.event) ?? events[0];
    fillMenu("event", events.map(({name}) => [name, name]), event.name).hidden = events.length < 2;
    fill("process", "All processes", facets[PROCESSES].values, state.process);
    fill("thread", "All threads", facets[THREADS].values.filter(value => process < 0 || value.process === process),
        state.thread);
}
