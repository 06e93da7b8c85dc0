// Samples, vital signs and pauses, added up for each column of the timeline. Nothing here touches the document.
import {firstFrom} from "./calls.js";

/**
 * @typedef {import("./payload.js").Profile} Profile
 * @typedef {import("./payload.js").Span} Span
 * @typedef {{span: Span, columns: number}} Grid
 */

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
 * @param {Profile} profile
 * @param {import("./payload.js").EventKind} event
 * @param {(sample: number, micros: number) => void} visit
 */
function eachPauseSample({samples: {micros, weight}}, event, visit) {
    for (let first = event.first, end = first; first < event.end; first = end) {
        let nanos = 0;
        for (; end < event.end && micros[end] === micros[first]; end++)
            nanos += weight[end];
        for (let i = first; i < end; i++)
            visit(i, nanos / 1000);
    }
}

/**
 * The weight of each band in each column. A sample of time stands for the stretch that ends with it, and is spread over
 * that; otherwise columns would show when the samples were taken.
 * @param {Profile} profile
 * @param {import("./payload.js").EventKind} event
 * @param {Grid} grid
 * @param {number} bandCount
 * @param {(sample: number) => number} bandOf  Or -1.
 */
export function binSamples(profile, event, {span, columns}, bandCount, bandOf) {
    const {micros, weight, covered} = profile.samples;
    const bands = Array.from({length: bandCount}, () => new Float64Array(columns));
    const scale = columns / (span[1] - span[0]);
    if (event.name === "pause") {
        eachPauseSample(profile, event, (i, length) => {
            const from = (micros[i] - span[0]) * scale;
            if (bandOf(i) >= 0)
                spread(bands[bandOf(i)], from, from + length * scale, weight[i]);
        });
        return bands;
    }
    const [lasts, isWall] = [isDuration(event), event.name === "wall"];
    const end = lasts ? event.end : firstFrom(micros, span[1], event.first, event.end);
    for (let i = firstFrom(micros, span[0], event.first, event.end); i < end; i++) {
        const band = bandOf(i);
        const to = (micros[i] - span[0]) * scale;
        const amount = isWall ? covered[i] * 1000 : weight[i];
        if (band >= 0)
            spread(bands[band], lasts ? to - amount * scale / 1000 : to, to, amount);
    }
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
