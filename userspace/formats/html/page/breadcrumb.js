// The line above the view: each choice that narrows it, with a button to undo it, and the path to the zoomed box.
import {parseRange, toggled} from "./address.js";
import {button, element, part} from "./dom.js";
import {brief, moment} from "./format.js";
import {splitAtColon} from "./matches.js";

const LAST_CRUMBS = 3;

/**
 * @param {import("./calls.js").Calls} calls
 * @param {import("./address.js").State} state
 * @param {import("./address.js").Choose} choose
 */
export function showChoices(calls, state, choose) {
    const {profile} = calls;
    /** @type {(id: string, undo: Partial<typeof state>, ...contents: (Node | string)[]) => HTMLElement} */
    const chip = (id, undo, ...contents) =>
        Object.assign(button("control chip", () => choose(undo), ...contents), id ? {id} : {}, {title: "Undo this"});
    /** @param {string} text */
    const name = text => element("bdi", "name", text);
    const range = parseRange(profile, state.range) ?? parseRange(profile, state.span);
    const chips = state.where.map(entry =>
        chip("", {where: toggled(state.where, entry)}, "Only", name(splitAtColon(entry)[1])));
    if (range)
        chips.unshift(chip("reset-range", {range: "", span: ""},
            range.map(end => moment(profile, end, Math.max(1, (range[1] - range[0]) / 100))).join(" to ")));
    if (state.focus)
        chips.push(chip("reset-focus", {focus: "", zoom: "", invertedZoom: ""}, "Focus",
            Object.assign(name(splitAtColon(state.focus)[1]), {id: "focus-name"}),
            Object.assign(element("b", "", brief(calls, calls.byNode.at(0))), {id: "focus-share"})));
    chips.push(...state.hide.map(hidden => chip("", {hide: toggled(state.hide, hidden)}, "Hidden", name(hidden))));
    part("choices").replaceChildren(...chips);
}

/**
 * A long path keeps its ends, and has the rest in a menu.
 * @param {import("./boxes.js").Box | null} zoomed
 * @param {(box: import("./boxes.js").Box) => void} zoom
 */
export function showBreadcrumb(zoomed, zoom) {
    const boxes = zoomed?.parent ? zoomed.lineage() : [];
    const middle = boxes.length > LAST_CRUMBS + 2 ? boxes.splice(1, boxes.length - LAST_CRUMBS - 1) : [];
    /** @type {HTMLElement[]} */
    const crumbs = boxes.map(box => Object.assign(button("crumb", () => zoom(box), box.func?.short ?? "All"),
        box.func ? {title: box.func.name} : {id: "reset-zoom"}));
    if (middle.length) {
        const menu = element("select", "crumb", new Option(`${middle.length} more`));
        menu.setAttribute("aria-label", "Callers");
        middle.forEach(box => menu.add(new Option(box.func?.name)));
        menu.addEventListener("change", () => zoom(middle[menu.selectedIndex - 1]));
        crumbs.splice(1, 0, menu);
    }
    part("breadcrumb").replaceChildren(...crumbs.flatMap((crumb, i) => i ? ["›", crumb] : [crumb]));
}
