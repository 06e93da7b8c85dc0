// Colours. The hues come with the profile, so they are the same as in the SVG; the theme sets the lightness.
import {element} from "./dom.js";
import {changeOf} from "./format.js";

/** @typedef {{hue: number, saturation: number}} Tint */

const NOISE_DEVIATIONS = 4;

export function isDark() {
    return document.documentElement.dataset.theme === "dark";
}

/**
 * @param {Tint} tint
 * @param {number} shade
 */
export function colourOf({hue, saturation}, shade = 0) {
    return isDark() ? `hsl(${hue + 2 * shade} ${saturation * 0.62}% ${35 + 1.4 * shade}%)`
        : `hsl(${hue + 2 * shade} ${saturation}% ${75 + 1.8 * shade}%)`;
}

/**
 * From -1 (vanished) to 1 (new), and 0 where sampling noise explains the change. palette.c has the same rule.
 * @param {import("./calls.js").Amount} amount
 * @param {import("./payload.js").Noise} noise
 */
export function changeStrength(amount, {sampleWeight, leastChange}) {
    const change = changeOf(amount);
    const noise = Math.max(NOISE_DEVIATIONS * Math.sqrt(amount.total * sampleWeight), leastChange * amount.before);
    return Math.abs(change) <= noise ? 0 : change / amount.total;
}

/** @param {number} strength */
export function changeColour(strength) {
    const depth = Math.sqrt(Math.abs(strength));
    const hue = strength > 0 ? 6 : 214;
    return isDark() ? `hsl(${hue} ${strength ? 62 : 8}% ${24 + 20 * depth}%)`
        : `hsl(${hue} ${strength ? 88 : 12}% ${89 - 22 * depth}%)`;
}

/** @param {string} colour */
export function swatch(colour) {
    const made = element("span", "swatch");
    made.style.background = colour;
    return made;
}
