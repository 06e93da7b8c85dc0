// Amounts as text.

/**
 * @typedef {import("./calls.js").Amount} Amount
 * @typedef {import("./calls.js").Calls} Calls
 */

/** @type {Record<string, [number, string, number][]>} The size, name and decimals of each unit, as in units.c. */
const SCALES = {
    nanoseconds: [[1e9, "s", 2], [1e6, "ms", 1], [1e3, "µs", 0], [1, "ns", 0]],
    bytes: [[1e12, "TB", 1], [1e9, "GB", 1], [1e6, "MB", 1], [1e3, "kB", 1], [1, "B", 0]],
};

/**
 * @param {number} value
 * @param {string} unit
 */
export function quantity(value, unit) {
    if (!value)
        return "0";
    if (!SCALES[unit])
        return `${Math.round(value).toLocaleString("en")} ${unit}`;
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
