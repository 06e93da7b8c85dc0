// How a function is shown in text.
import {colourOf, swatch} from "./colours.js";
import {element} from "./dom.js";

/**
 * @param {import("./payload.js").Profile} profile
 * @param {number} fn
 */
export function functionName(profile, fn) {
    const func = profile.functions[fn];
    const group = profile.groups[func.group];
    const name = element("span", func.guess ? "name guess" : func.gap ? "name gap" : "name",
        element("bdi", "", func.name));
    name.title = func.name;
    return element("span", "function", swatch(colourOf(group)), name,
        ...group.plugin ? [element("span", "badge", "plugin")] : []);
}

/**
 * Its package and source location, and any remark on its name.
 * @param {import("./payload.js").Profile} profile
 * @param {number} fn
 */
export function functionFacts(profile, fn) {
    const {group, source, remark} = profile.functions[fn];
    return [element("div", "quiet", [profile.groups[group].name, source].filter(Boolean).join(" · ")),
        ...remark ? [element("div", "remark", remark)] : []];
}

/**
 * Plain text, as Haskell's operators are full of what patterns treat specially, unless it is written /like this/.
 * A capital letter makes the case count. Throws for a malformed pattern.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
export function matcher(query) {
    const pattern = /^\/(.+)\/$/.exec(query)?.[1] ?? query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const expression = new RegExp(pattern, query === query.toLowerCase() ? "i" : "");
    return name => expression.test(name);
}
