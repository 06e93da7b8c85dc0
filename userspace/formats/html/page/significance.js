// Tells a change from noise and from drift. This is the rule of profile/significance.c, which explains it.

/**
 * @typedef {"higher" | "lower" | "cannot tell" | "no detectable change"} Verdict
 * @typedef {{before: number, after: number}} Weights
 * @typedef {import("./calls.js").Amount} Amount
 *
 * @typedef {object} ChangeTest
 * @property {Weights} sample
 * @property {Weights} whole
 * @property {Verdict} wholeVerdict
 * @property {number} deviations
 * @property {number} wholeDeviations
 * @property {number} noise
 * @property {number} scatter
 * @property {number} drift
 * @property {number} control
 * @property {number} controlVariance
 * @property {boolean} shares
 */

const NEARLY_WHOLE = 0.9;
export const NO_CHANGE = "no detectable change";
export const WITHIN_DRIFT = "cannot tell";

/** @param {Weights} weights */
function directionOf({before, after}) {
    return after > before ? "higher" : "lower";
}

/**
 * @param {ChangeTest} test
 * @param {Amount} amount
 * @returns {Verdict}
 */
export function judge(test, {total, before}) {
    const {sample, whole, deviations, noise, drift, control} = test;
    const after = total - before;
    const direction = directionOf({before, after});
    /** @type {(factor: number) => number} */
    const error = factor => Math.sqrt((after + factor * before) / 2 * (sample.after + factor * sample.before));
    /** @type {(factor: number, part: number) => number} */
    const margin = (factor, part) => Math.hypot(deviations * error(factor), part * factor * before);
    /** @type {(part: number) => number} */
    const controlMargin = part => margin(control, Math.hypot(part, deviations * Math.sqrt(test.controlVariance)));
    /** @type {(factor: number) => number} */
    const excess = factor => (after - factor * before) * (after > before ? 1 : -1);

    if (!test.shares && before >= NEARLY_WHOLE * whole.before && after >= NEARLY_WHOLE * whole.after) {
        if (excess(1) <= test.wholeDeviations * error(1))
            return NO_CHANGE;
        if (test.wholeVerdict !== NO_CHANGE && direction === directionOf(whole))
            return test.wholeVerdict;
    }
    const ownNoise = test.shares && whole.before ? noise * Math.max(1 - before / whole.before, 0) : noise;
    const moved = excess(1) > Math.max(margin(1, ownNoise), 1e-9 * before);
    if (!drift)
        return moved ? direction : NO_CHANGE;
    const furthest = after > before ? 1 + drift : 1 / (1 + drift);
    if (moved && excess(furthest) > margin(furthest, control ? noise : 0))
        return direction;
    if (!control)
        return moved ? WITHIN_DRIFT : NO_CHANGE;
    if (excess(control) > controlMargin(Math.max(noise, test.scatter)) &&
        excess(1) > margin(1, Math.min(noise, Math.abs(Math.log(control)))))
        return direction;
    return moved || Math.abs(excess(control)) > controlMargin(noise) ? WITHIN_DRIFT : NO_CHANGE;
}

/**
 * For one call path of a function, or for the root.
 * @param {ChangeTest} test
 * @param {Amount} amount
 * @param {import("./payload.js").Func | undefined} func
 * @returns {Verdict}
 */
export function judgePath(test, amount, func) {
    const own = judge(test, amount);
    const known = func?.totalChange ?? func?.selfChange;
    if (!known || own === "higher" || own === "lower")
        return own;
    const lenient = {...test, deviations: 0, ...func?.totalChange ? {} : {noise: 0, scatter: 0}};
    return judge(lenient, amount) === known ? known : own;
}

/** @param {Verdict} verdict */
export function verdictText(verdict) {
    return verdict === NO_CHANGE ? "within noise" : verdict === WITHIN_DRIFT ? verdict : "significant";
}
