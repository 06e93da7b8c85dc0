// The rows of the timeline. Each is a stack of coloured bands with a label.
import {IN_SCOPE, IS_SHOWN} from "./calls.js";
import {colourOf, isDark} from "./colours.js";
import {cssValue} from "./dom.js";
import {percent, quantity} from "./format.js";
import {STATES} from "./payload.js";
import {EVERY_NODE, binPauses, binSamples, binVitals, isDuration} from "./series.js";

/**
 * @typedef {import("./calls.js").Calls} Calls
 * @typedef {import("./series.js").Grid} Grid
 * @typedef {{name: string, colour: string, cells: Float64Array}} Band
 *
 * @typedef {object} Track
 * @property {string} name
 * @property {string} note  Beside the name.
 * @property {number} height
 * @property {Band[]} bands  From the bottom up.
 * @property {number} top  The value that fills the height.
 * @property {(value: number) => string} text
 */

const [OVERVIEW_HEIGHT, VITALS_HEIGHT, LANE_HEIGHT] = [44, 20, 15];
const [GC_TINT, WAIT_TINT, HEAP_TINT] = [[258, 44], [356, 70], [134, 40]]
    .map(([hue, saturation]) => ({hue, saturation}));

/** @param {Band[]} bands */
function peakOf(bands) {
    return bands[0]?.cells.reduce((peak, _, column) =>
        Math.max(peak, bands.reduce((sum, band) => sum + band.cells[column], 0)), 0) ?? 0;
}

/**
 * The weight of one column, in words.
 * @param {import("./payload.js").EventKind} event
 * @param {Grid} grid
 * @returns {(weight: number) => string}
 */
function rateText(event, {span, columns}) {
    const seconds = (span[1] - span[0]) / columns / 1e6;
    if (event.name === "pause")
        return weight => `${percent(weight, seconds * 1e9)} of the time`;
    return weight => isDuration(event)
        ? `${(weight / seconds / 1e9).toFixed(1)} ${event.name === "cpu" ? "cores" : "threads"}`
        : `${quantity(weight / seconds, event.unit)}/s`;
}

/**
 * @param {import("./payload.js").Profile} profile
 * @param {Float64Array[]} cells  For each state.
 * @returns {Band[]}
 */
function stateBands({facets}, cells) {
    return facets[STATES].values.map(({name, tint}, state) =>
        ({name, colour: tint ? colourOf(tint, isDark() ? -7 : -2) : "", cells: cells[state]}));
}

/**
 * All samples by state. Those that the view leaves out, or that a search does not match, are grey.
 * @param {Calls} calls
 * @param {Grid} grid
 * @param {Int32Array} matching  A bit for each node.
 * @returns {Track}
 */
export function overviewTrack({profile, event, contexts}, grid, matching = EVERY_NODE) {
    const {values, byContext} = profile.facets[STATES];
    const rest = values.length;
    const bandOf = byContext.map((state, i) => contexts[i] === IS_SHOWN ? state : contexts[i] === IN_SCOPE ? rest : -1);
    const cells = binSamples(profile, event, grid, rest + 1, {byContext: bandOf, rest, matching});
    const bands = [...stateBands(profile, cells), {name: "the rest", colour: cssValue("--rest"), cells: cells[rest]}];
    const [top, text] = [peakOf(bands), rateText(event, grid)];
    return {name: event.phrase.replace(/^./, letter => letter.toUpperCase()), height: OVERVIEW_HEIGHT,
        note: top ? `up to ${text(top)}` : "", bands, top, text};
}

/**
 * The heap's size, and the pauses; or without those, how often it collected.
 * @param {import("./payload.js").Profile} profile
 * @param {Grid} grid
 * @param {number} process  Or -1 for all.
 * @returns {Track[]}
 */
export function runtimeTracks(profile, grid, process) {
    const {heap, live, minor, major} = binVitals(profile, grid, process);
    const {collecting, waiting} = binPauses(profile, grid, process);
    const seconds = (grid.span[1] - grid.span[0]) / grid.columns / 1e6;
    /** @type {(name: string, text: Track["text"], ...bands: Band[]) => Track} */
    const track = (name, text, ...bands) =>
        ({name, note: `up to ${text(peakOf(bands))}`, height: VITALS_HEIGHT, bands, top: peakOf(bands), text});
    const other = heap.map((bytes, column) => Math.max(0, bytes - live[column]));
    const heapTrack = track("Heap", bytes => quantity(bytes, "bytes"),
        {name: "live data", colour: colourOf(HEAP_TINT, -9), cells: heap.map((bytes, i) => bytes - other[i])},
        {name: "other heap", colour: colourOf(HEAP_TINT, 3), cells: other});
    const collections = profile.pauses.start.length
        ? track("Pauses", nanos => quantity(nanos, "nanoseconds"),
            {name: "collecting", colour: colourOf(GC_TINT, -6), cells: collecting},
            {name: "waiting for a thread", colour: colourOf(WAIT_TINT, -4), cells: waiting})
        : track("Collections", count => `${Number((count / seconds).toPrecision(2))}/s`,
            {name: "major", colour: colourOf(GC_TINT, -12), cells: major},
            {name: "minor", colour: colourOf(GC_TINT, 2), cells: minor});
    return [heapTrack, collections].filter(({top}) => top);
}

/**
 * A lane for each of the heaviest values of a facet, and how many values have samples.
 * @param {Calls} calls  Only its scope matters.
 * @param {Grid} grid
 * @param {import("./payload.js").Facet} facet
 * @param {number} limit
 */
export function laneTracks({profile, event, contexts}, grid, facet, limit) {
    const {context, weight, micros} = profile.samples;
    const states = profile.facets[STATES];
    const [totals, inferred] = [0, 1].map(() => new Float64Array(facet.values.length));
    for (let i = event.first; i < event.end; i++)
        if (contexts[context[i]] && facet.byContext[context[i]] >= 0 && micros[i] >= grid.span[0] &&
            micros[i] < grid.span[1]) {
            totals[facet.byContext[context[i]]] += weight[i];
            if (profile.flags[context[i]] & facet.inferredFlag)
                inferred[facet.byContext[context[i]]] += weight[i];
        }
    const ranked = [...totals.keys()].filter(value => totals[value]).sort((a, b) => totals[b] - totals[a]);
    const shown = ranked.slice(0, limit);
    if (facet.key === "capability")
        shown.sort((a, b) => facet.values[a].name.localeCompare(facet.values[b].name, "en", {numeric: true}));
    const laneOf = new Map(shown.map((value, lane) => [value, lane]));
    const width = states.values.length;
    const bandOf = facet.byContext.map((value, i) =>
        contexts[i] && laneOf.has(value) ? (laneOf.get(value) ?? 0) * width + states.byContext[i] : -1);
    const cells = binSamples(profile, event, grid, shown.length * width,
        {byContext: bandOf, rest: -1, matching: EVERY_NODE});
    const bands = shown.map((_, lane) => stateBands(profile, cells.slice(lane * width)));
    const top = Math.max(...bands.map(peakOf));
    /** @type {Track[]} */
    const tracks = shown.map((value, lane) => ({name: facet.values[value].name, height: LANE_HEIGHT,
        note: (inferred[value] > totals[value] / 2 ? "~" : "") + quantity(totals[value], event.unit),
        bands: bands[lane], top, text: rateText(event, grid)}));
    return {tracks, count: ranked.length};
}
