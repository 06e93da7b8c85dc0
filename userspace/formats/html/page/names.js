// How a function is shown in text.
import {colourOf, swatch} from "./colours.js";
import {element} from "./dom.js";

/**
 * What leads up to a name, as its module or folder, is quiet, and is what a narrow place cuts first.
 * @param {string} name
 */
export function nameParts(name) {
    const [module] = /^(~?([A-Z][\w']*\.)+(?=.)(?!l?hs\b)|[\w./-]*\/(?=\S+\.\S+$))?/.exec(name) ?? [""];
    return [...module ? [element("bdi", "module", module)] : [], element("bdi", "", name.slice(module.length))];
}

/**
 * @param {import("./payload.js").Profile} profile
 * @param {number} fn
 */
export function functionName(profile, fn) {
    const func = profile.functions[fn];
    const group = profile.groups[func.group];
    const name = element("span", func.guess ? "name guess" : func.gap ? "name gap" : "name", ...nameParts(func.name));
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
 * @param {import("./boxes.js").Box} first
 * @param {{length: number, after: import("./boxes.js").Box}} chain
 */
export function chainText(first, {length, after}) {
    return `⋯ ${length} calls, from ${first.func?.short} to ${after.parent?.func?.short}`;
}
