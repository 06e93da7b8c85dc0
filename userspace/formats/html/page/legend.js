// What the colours mean, below the view.
import {changeColour, colourOf, swatch} from "./colours.js";
import {button, element, part, pressedIf} from "./dom.js";
import {brief} from "./format.js";
import {NO_CHANGE, WITHIN_DRIFT} from "./significance.js";

const LEGEND_ENTRIES = 12;

/**
 * @param {import("./calls.js").Calls} calls
 * @param {string} marked
 * @param {import("./address.js").Choose} choose
 */
export function showLegend(calls, marked, choose) {
    if (calls.profile.diff) {
        /** @type {[import("./significance.js").Verdict, number, string][]} The number is BEFORE's part. */
        const scale = [["lower", 1, "vanished"], ["lower", 0.6, "less"], [NO_CHANGE, 0.5, "within noise"],
            [WITHIN_DRIFT, 0.5, "cannot tell from drift"], ["higher", 0.4, "more"], ["higher", 0, "new"]];
        part("legend").replaceChildren(element("span", "quiet", "Width is before plus after"),
            ...scale.map(([verdict, before, name]) =>
                element("span", "key", swatch(changeColour(verdict, {total: 1, before})), name)));
        return;
    }
    const keys = calls.byGroup.ranked().slice(0, LEGEND_ENTRIES).map(index => {
        const group = calls.profile.groups[index];
        const pressed = marked === group.name;
        return pressedIf(button("key", () => choose({search: "", mark: pressed ? "" : group.name}),
            swatch(colourOf(group)), element("span", "name", group.name), group.own ? "(your code)" : "",
            element("span", "quiet share", brief(calls, calls.byGroup.at(index)))), pressed);
    });
    part("legend").replaceChildren(element("span", "quiet", keys.length ? "Self" : ""), ...keys);
}
