// The hot lines of source, whole, each with the lines around it.
import {gauge} from "./columns.js";
import {button, element, part} from "./dom.js";
import {percent} from "./format.js";
import {functionName} from "./names.js";

/**
 * @typedef {import("./calls.js").Calls} Calls
 * @typedef {{file: number, number: number, fn: number, total: number, inferred: number}} HotLine
 */

const [LINES_AROUND, EXCERPTS_A_PAGE] = [3, 40];

/**
 * Heaviest first. Several functions may share a line; `fn` is the heaviest of them.
 * @param {Calls} calls
 * @param {Uint8Array | undefined} functions  Only their lines.
 */
export function hotLines({profile, byLine}, functions) {
    /** @type {Map<string, HotLine>} */
    const byPlace = new Map();
    for (const index of byLine.ranked()) {
        const line = profile.lines[index];
        if (functions && !functions[line.fn])
            continue;
        const hot = byPlace.get(`${line.file} ${line.number}`) ?? {...line, total: 0, inferred: 0};
        hot.total += byLine.total[index];
        hot.inferred += line.inferred ? byLine.total[index] : 0;
        byPlace.set(`${line.file} ${line.number}`, hot);
    }
    return [...byPlace.values()].sort((a, b) => b.total - a.total);
}

/**
 * @param {Calls} calls
 * @param {string} text
 * @param {number} number
 * @param {HotLine | undefined} line
 * @param {boolean} central
 */
function codeLine(calls, text, number, line, central) {
    const share = line ? gauge(calls, {total: line.total, before: 0}) : element("span", "");
    if (line && line.inferred > line.total / 2)
        Object.assign(share, {title: "Mostly inferred"}).prepend("~");
    return element("div", central ? "code-line hot" : "code-line", share, element("span", "quiet", String(number)),
        element("code", "", text));
}

/**
 * One for each of the hottest lines that no earlier one shows.
 * @param {Calls} calls
 * @param {HotLine[]} lines
 * @param {number} limit
 * @param {((fn: number) => void) | null} select  With it, each excerpt names its function.
 */
export function excerpts(calls, lines, limit, select) {
    const {profile} = calls;
    const byPlace = new Map(lines.map(line => [`${line.file} ${line.number}`, line]));
    const shown = new Set();
    const made = [];
    for (const {file, number, fn, total, inferred} of lines) {
        if (shown.has(`${file} ${number}`))
            continue;
        if (made.length === limit)
            break;
        const {path, text} = profile.files[file];
        const around = Array.from({length: 2 * LINES_AROUND + 1}, (_, i) => number - LINES_AROUND + i);
        const quoted = around.filter(other => number in text && other in text && !shown.has(`${file} ${other}`));
        quoted.forEach(other => shown.add(`${file} ${other}`));
        const heading = element("div", "excerpt-heading", ...quoted.length ? [] : [gauge(calls, {total, before: 0})],
            fn < 0 ? "Compiling" : select ? button("link", () => select(fn), functionName(profile, fn)) : "",
            element("bdi", "place", `${path}:${number}`),
            element("span", "quiet", inferred ? `${percent(inferred, calls.whole.total)} inferred` : ""));
        made.push(element("div", "excerpt", heading, ...quoted.map(other =>
            codeLine(calls, text[other], other, byPlace.get(`${file} ${other}`), other === number))));
    }
    return made;
}

/**
 * @param {Calls} calls
 * @param {Uint8Array | undefined} matches
 * @param {(fn: number) => void} select
 */
export function showSource(calls, matches, select, limit = EXCERPTS_A_PAGE) {
    const lines = hotLines(calls, matches);
    const made = excerpts(calls, lines, limit, select);
    const note = lines.length ? "The hottest lines first. A line of your code includes the library code that it calls."
        : calls.profile.lines.length ? "No line matches this choice."
        : "This profile has no source lines. Compile with -g or -finfo-table-map to get them.";
    const more = button("more", () => showSource(calls, matches, select, 2 * limit), "Show more");
    part("source").replaceChildren(element("p", lines.length ? "quiet" : "empty", note), ...made,
        ...made.length < limit ? [] : [more]);
}
