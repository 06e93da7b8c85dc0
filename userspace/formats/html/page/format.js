// Amounts and times as text.

/**
 * @typedef {import("./calls.js").Amount} Amount
 * @typedef {import("./calls.js").Calls} Calls
 */

/** @type {Record<string, [number, string, number][]>} The size, name and decimals of each unit, as in units.c. */
const SCALES = {
    nanoseconds: [[1e9, "s", 2], [1e6, "ms", 1], [1e3, "µs", 0], [1, "ns", 0]],
    bytes: [[1e12, "TB", 1], [1e9, "GB", 1], [1e6, "MB", 1], [1e3, "kB", 1], [1, "B", 0]],
};

/** @param {number} value */
export function grouped(value) {
    return value.toLocaleString("en");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
    return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * "2026-03-01T03:00:05.000", in the reader's zone.
 * @param {number} micros  Since 1970.
 */
export function localTime(micros) {
    const time = new Date(Math.round(micros / 1000));
    return new Date(time.getTime() - time.getTimezoneOffset() * 60000).toISOString().slice(0, -1);
}

/**
 * A place on the timeline: seconds, or on the daemon's page the time of day.
 * @param {import("./payload.js").Profile} profile
 * @param {number} micros
 * @param {number} step  The least difference that must show.
 */
export function moment({served, startMicros}, micros, step) {
    const decimals = Math.max(0, Math.min(6, Math.ceil(-Math.log10(step / 1e6) - 1e-9)));
    if (!served)
        return `${Number(((startMicros + micros) / 1e6).toFixed(decimals))} s`;
    const text = localTime(startMicros + micros);
    return step >= 6 * 3600e6 ? text.slice(5, 16).replace("T", " ")
        : text.slice(11, step >= 60e6 ? 16 : decimals ? 20 + decimals : 19);
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function quantity(value, unit) {
    if (!value)
        return "0";
    if (!SCALES[unit])
        return `${grouped(Math.round(value))} ${unit}`;
    const [size, name, decimals] = SCALES[unit].find(([least]) => value >= least) ?? [1, unit, 0];
    return `${(value / size).toFixed(decimals)} ${name}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
    const value = whole ? 100 * part / whole : 0;
    return value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`;
}

/** @param {Amount} amount */
export function changeOf({total, before}) {
    return total - 2 * before;
}

/**
 * A share, or in a comparison a signed change.
 * @param {Calls} calls
 * @param {Amount} amount
 */
export function brief(calls, amount) {
    if (!calls.profile.diff)
        return percent(amount.total, calls.whole.total);
    const change = changeOf(amount);
    return (change > 0 ? "+" : change < 0 ? "−" : "") + quantity(Math.abs(change), calls.event.unit);
}

/**
 * @param {Calls} calls
 * @param {Amount} amount
 */
export function inFull(calls, amount) {
    const {unit} = calls.event;
    const {total, before} = amount;
    if (!calls.profile.diff)
        return `${brief(calls, amount)} · ${quantity(total, unit)}`;
    const change = changeOf(amount);
    const relative = !total ? "no change" : !before ? "new" : before === total ? "vanished"
        : (change < 0 ? "−" : "+") + percent(Math.abs(change), before);
    return `${quantity(before, unit)} → ${quantity(total - before, unit)} (${relative})`;
}
