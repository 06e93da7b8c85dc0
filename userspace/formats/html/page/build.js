// The tables of a build, above the owners. Choosing a row narrows the whole page to it, the other tables too.
import {Amounts} from "./calls.js";
import {element, part} from "./dom.js";
import {panelRow} from "./owners.js";

const BUILD_ROWS = 6;

/** @type {Set<number>} The tables that the user has asked to see whole. */
const opened = new Set();

/** @param {import("./calls.js").Calls} calls */
function amountsByRow(calls) {
    const {diff, samples, works, buildRows} = calls.profile;
    const byWork = new Amounts(works.length, diff), byRow = new Amounts(buildRows.length, diff);
    for (const sample of calls.chosen)
        if (samples.work[sample] >= 0)
            byWork.add(samples.work[sample], calls.bySample, sample);
    works.forEach((rows, work) => rows.forEach(row => byRow.add(row, byWork, work)));
    return byRow;
}

/**
 * @param {import("./calls.js").Calls} calls
 * @param {number[]} chosen
 * @param {(rows: number[]) => void} choose
 */
export function showBuild(calls, chosen, choose) {
    const {buildTables, buildRows} = calls.profile;
    const byRow = amountsByRow(calls);
    // A chosen row stays, even with nothing left in it, or it could not be undone.
    const ranked = [...new Set([...chosen, ...byRow.ranked()])];
    part("build").replaceChildren(...buildTables.flatMap((title, table) => {
        const all = ranked.filter(row => buildRows[row].table === table);
        const rows = all.slice(0, opened.has(table) ? Infinity : BUILD_ROWS).map(row => {
            const pressed = chosen.includes(row);
            const made = panelRow(calls, byRow.at(row), buildRows[row].name, "",
                () => choose(pressed ? chosen.filter(other => other !== row) : [...chosen, row]));
            made.setAttribute("aria-pressed", String(pressed));
            return made;
        });
        if (rows.length < all.length) {
            rows.push(element("button", "more quiet", `and ${all.length - rows.length} more`));
            rows[rows.length - 1].addEventListener("click", () => {
                opened.add(table);
                showBuild(calls, chosen, choose);
            });
        }
        return rows.length ? [element("h2", "", title), ...rows] : [];
    }));
}
