// Samples, vital signs and pauses, added up for each column of the timeline. Nothing here touches the document.
import {firstFrom} from "./calls.js";

/**
 * @typedef {import("./payload.js").Profile} Profile
 * @typedef {import("./payload.js").Span} Span
 * @typedef {{span: Span, columns: number}} Grid
 *
 * @typedef {object} Banding
 * @property {ArrayLike<number>} byContext  The band of each, or -1.
 * @property {number} rest  The band of samples that have no node or do not match; or -1 if they keep their own.
 * @property {Int32Array} matching  A bit for each node, or EVERY_NODE.
 *
 * @typedef {(samples: Profile["samples"], event: import("./payload.js").EventKind, grid: Grid, banding: Banding,
 *     bands: Float64Array[]) => void} Binner
 */

/** With this in place of nothing, the first search finds the loop over the samples already compiled for it. */
export const EVERY_NODE = Int32Array.of(-1);

/**
 * @param {Banding} banding
 * @param {number} context
 * @param {number} node
 */
function bandOf({byContext, rest, matching}, context, node) {
    const band = byContext[context];
    const matches = node >= 0 && matching[Math.min(node >> 5, matching.length - 1)] >> node & 1;
    return band < 0 || rest < 0 || matches ? band : rest;
}

/** @param {import("./payload.js").EventKind} event */
export function isDuration({name}) {
    return name === "cpu" || name === "wall";
}

/**
 * Shares `amount` out among the columns from one place to another. What lies outside the grid is dropped.
 * @param {Float64Array} cells
 * @param {number} from
 * @param {number} to
 * @param {number} amount
 */
function spread(cells, from, to, amount) {
    const first = Math.floor(from);
    if (to <= first + 1 && first >= 0 && first < cells.length)
        cells[first] += amount;
    else
        for (let column = Math.max(0, first); column < to && column < cells.length; column++)
            cells[column] += amount * (Math.min(to, column + 1) - Math.max(from, column)) / (to - from);
}

/**
 * The samples of one pause all bear the time of its start. Each is spread over the whole pause.
 * @type {Binner}
 */
function binPauseSamples({micros, weight, context, node}, event, {span, columns}, banding, bands) {
    const scale = columns / (span[1] - span[0]);
    for (let first = event.first, end = first; first < event.end; first = end) {
        let nanos = 0;
        for (; end < event.end && micros[end] === micros[first]; end++)
            nanos += weight[end];
        const from = (micros[first] - span[0]) * scale;
        for (let i = first; i < end; i++) {
            const band = bandOf(banding, context[i], node[i]);
            if (band >= 0)
                spread(bands[band], from, from + nanos / 1000 * scale, weight[i]);
        }
    }
}

/**
 * A sample of time stands for the stretch that ends with it, and is spread over that; otherwise columns would show when
 * the samples were taken. This runs for each letter of a search, so no closure shares the loop's variables.
 * @type {Binner}
 */
function binOtherSamples({micros, weight, covered, context, node}, event, {span, columns}, banding, bands) {
    const start = span[0], scale = columns / (span[1] - start);
    const isWall = event.name === "wall", columnsPerNano = isDuration(event) ? scale / 1000 : 0;
    const end = columnsPerNano ? event.end : firstFrom(micros, span[1], event.first, event.end);
    for (let i = firstFrom(micros, start, event.first, event.end); i < end; i++) {
        const band = bandOf(banding, context[i], node[i]);
        if (band < 0)
            continue;
        const amount = isWall ? covered[i] * 1000 : weight[i];
        const to = (micros[i] - start) * scale, from = to - amount * columnsPerNano, column = from | 0;
        if (from >= 0 && from < columns && to <= column + 1)
            bands[band][column] += amount;
        else
            spread(bands[band], from, to, amount);
    }
}

/**
 * The weight of each band in each column.
 * @param {Profile} profile
 * @param {import("./payload.js").EventKind} event
 * @param {Grid} grid
 * @param {number} bandCount
 * @param {Banding} banding
 */
export function binSamples({samples}, event, grid, bandCount, banding) {
    const bands = Array.from({length: bandCount}, () => new Float64Array(grid.columns));
    (event.name === "pause" ? binPauseSamples : binOtherSamples)(samples, event, grid, banding, bands);
    return bands;
}

/**
 * Sizes are summed over the processes that ran during a column.
 * @param {Profile} profile
 * @param {Grid} grid
 * @param {number} process  Or -1 for all.
 */
export function binVitals({vitals}, {span, columns}, process) {
    const [heap, live, minor, major] = [0, 1, 2, 3].map(() => new Float64Array(columns));
    const scale = columns / (span[1] - span[0]);
    for (let i = 0; i < vitals.end.length; i++) {
        const to = (vitals.end[i] - span[0]) * scale, length = vitals.length[i] * scale;
        if (process >= 0 && vitals.process[i] !== process)
            continue;
        spread(heap, to - length, to, vitals.heap[i] * length);
        spread(live, to - length, to, vitals.live[i] * length);
        spread(minor, to - length, to, vitals.collections[i] - vitals.major[i]);
        spread(major, to - length, to, vitals.major[i]);
    }
    return {heap, live, minor, major};
}

/**
 * The indices of the pauses that overlap a range.
 * @param {Profile} profile
 * @param {Span | null} range
 * @param {number} process  Or -1 for all.
 */
export function pausesIn({pauses}, range, process) {
    const [from, to] = range ?? [-Infinity, Infinity];
    return [...pauses.start.keys()].filter(i => (process < 0 || pauses.process[i] === process) &&
        pauses.start[i] < to && pauses.start[i] + pauses.nanos[i] / 1000 >= from);
}

/**
 * The longest pause in each column, as the time that it collected and the time that it waited before that.
 * @param {Profile} profile
 * @param {Grid} grid
 * @param {number} process  Or -1 for all.
 */
export function binPauses(profile, {span, columns}, process) {
    const {start, nanos, syncNanos} = profile.pauses;
    const [collecting, waiting] = [0, 1].map(() => new Float64Array(columns));
    const scale = columns / (span[1] - span[0]);
    for (const i of pausesIn(profile, span, process)) {
        const [from, to] = [0, nanos[i] / 1000].map(micros => Math.floor((start[i] + micros - span[0]) * scale));
        for (let column = Math.max(0, from); column <= to && column < columns; column++)
            if (nanos[i] > collecting[column] + waiting[column])
                [collecting[column], waiting[column]] = [nanos[i] - syncNanos[i], syncNanos[i]];
    }
    return {collecting, waiting};
}
