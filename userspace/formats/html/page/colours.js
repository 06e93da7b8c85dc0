// Colours. The hues come with the profile, so they are the same as in the SVG; the theme sets the lightness.
import {element} from "./dom.js";
import {changeOf} from "./format.js";
import {NO_CHANGE, WITHIN_DRIFT} from "./significance.js";

/** @typedef {{hue: number, saturation: number}} Tint */

export function isDark() {
    return document.documentElement.dataset.theme === "dark";
}

/**
 * @param {Tint} tint
 * @param {number} shade  Below 0 it stands out more from the page.
 */
export function colourOf({hue, saturation}, shade = 0) {
    const turned = hue + 2 * Math.max(-3, Math.min(3, shade));
    return isDark() ? `hsl(${turned} ${saturation * 0.72}% ${35 - 1.4 * shade}%)`
        : `hsl(${turned} ${saturation}% ${75 + 1.8 * shade}%)`;
}

/**
 * palette.c has the same colours.
 * @param {import("./significance.js").Verdict} verdict
 * @param {import("./calls.js").Amount} amount
 */
export function changeColour(verdict, amount) {
    if (verdict === NO_CHANGE)
        return isDark() ? "hsl(214 8% 24%)" : "hsl(214 12% 89%)";
    if (verdict === WITHIN_DRIFT)
        return isDark() ? "hsl(50 45% 27%)" : "hsl(50 70% 80%)";
    const depth = Math.sqrt(Math.abs(changeOf(amount)) / amount.total);
    const hue = verdict === "higher" ? 6 : 214;
    return isDark() ? `hsl(${hue} 62% ${28 + 16 * depth}%)` : `hsl(${hue} 88% ${84 - 17 * depth}%)`;
}

/** @param {string} colour */
export function swatch(colour) {
    const made = element("span", "swatch");
    made.style.background = colour;
    return made;
}
