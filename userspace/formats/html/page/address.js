// All that the user has chosen, and its place in the address. Everything goes by name, so a link outlives a reload of
// the daemon's page. "" is the default.

/**
 * @typedef {object} State
 * @property {string} view
 * @property {string} event
 * @property {string} process
 * @property {string} thread
 * @property {string} range  "FROM..TO" in seconds. Either may be left out.
 * @property {string} span  The same, for the part of the time that the timeline shows.
 * @property {string} tracks  A facet's key, or "none".
 * @property {string} focus  As functionsOf takes it.
 * @property {string} group  A facet's key.
 * @property {string} merge  "module" or "package".
 * @property {string} recursion  "fold".
 * @property {string} chains  "open".
 * @property {string} zoom  A box's path.
 * @property {string} invertedZoom
 * @property {string} search
 * @property {string} mark  A name in the legend.
 * @property {string} details  A function's name.
 * @property {string[]} where  Each is "FACET:VALUE".
 * @property {string[]} hide
 *
 * @typedef {"push" | "replace" | "skip"} Step  What a change does to the browser's history.
 * @typedef {(change: Partial<State>, step?: Step) => void} Choose
 */

const SINGLE_KEYS = ["view", "event", "process", "thread", "range", "span", "tracks", "focus", "group", "merge",
    "recursion", "chains", "search", "mark", "details", "zoom", "invertedZoom"];

/** @param {string} fragment */
export function parseState(fragment) {
    const given = new URLSearchParams(fragment.slice(1));
    const singles = Object.fromEntries(SINGLE_KEYS.map(key => [key, given.get(key) ?? ""]));
    return /** @type {State} */ ({...singles, where: given.getAll("where"), hide: given.getAll("hide")});
}

/** @param {State} state */
export function fragmentOf(state) {
    const pairs = Object.entries(state).flatMap(([key, values]) => [values].flat().map(value => [key, value]));
    return `#${new URLSearchParams(pairs.filter(([, value]) => value))}`.replaceAll("%3A", ":");
}

/**
 * @param {State} state
 * @param {Step} step
 */
export function writeAddress(state, step) {
    const fragment = fragmentOf(state);
    if (step === "skip" || fragment === (location.hash || "#"))
        return;
    try {
        history[step === "push" ? "pushState" : "replaceState"](null, "", fragment);
    } catch (error) {
        // A sandboxed frame has no history of its own, and a browser refuses changes that come very fast.
        if (!(error instanceof DOMException))
            throw error;
    }
}

/**
 * @param {import("./payload.js").Profile} profile
 * @param {string} text
 * @returns {import("./payload.js").Span | null}
 */
export function parseRange({startMicros, micros}, text) {
    const [from, to] = text.split("..").map(end => Math.round(parseFloat(end) * 1e6) - startMicros);
    if (!isFinite(from) && !isFinite(to))
        return null;
    return [isFinite(from) ? from : Math.min(0, to), isFinite(to) ? to : Math.max(micros, from)];
}

/**
 * @param {import("./payload.js").Profile} profile
 * @param {import("./payload.js").Span} range
 */
export function rangeText({startMicros}, range, decimals = range[1] - range[0] < 1e5 ? 6 : 3) {
    return range.map(micros => Number(((startMicros + micros) / 1e6).toFixed(decimals))).join("..");
}

/**
 * @param {string[]} list
 * @param {string} entry
 */
export function toggled(list, entry) {
    return list.includes(entry) ? list.filter(other => other !== entry) : [...list, entry];
}
