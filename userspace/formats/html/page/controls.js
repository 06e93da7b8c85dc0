// Connects the buttons, menus, keys and the browser's history to the viewer.
import {parseState} from "./address.js";
import {isDark} from "./colours.js";
import {byId, part} from "./dom.js";
import {UNZOOMED, VIEWS} from "./viewer.js";

/** @typedef {import("./viewer.js").Viewer} Viewer */

/** @param {boolean} dark */
export function setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
}

/** @param {Viewer} viewer */
function connectMenus({choose}) {
    /** @type {Record<string, (value: string) => Partial<import("./address.js").State>>} */
    const menus = {
        event: event => ({event}),
        process: process => ({process, thread: ""}),
        thread: thread => ({thread}),
        tracks: tracks => ({tracks}),
        group: group => ({group, ...UNZOOMED}),
        merge: merge => ({merge, ...UNZOOMED, details: ""}),
    };
    for (const [id, change] of Object.entries(menus))
        part(id).addEventListener("change", () => choose(change(byId(id, HTMLSelectElement).value)));
    const [recursion, chains] = ["recursion", "chains"].map(id => byId(id, HTMLInputElement));
    recursion.addEventListener("change", () => choose({recursion: recursion.checked ? "fold" : "", ...UNZOOMED}));
    chains.addEventListener("change", () => choose({chains: chains.checked ? "" : "open"}));
}

/** @param {Viewer} viewer */
function connectSearch(viewer) {
    const search = byId("search", HTMLInputElement);
    search.addEventListener("input", () =>
        viewer.choose({search: search.value, mark: ""}, viewer.state.search ? "replace" : "push"));
    search.addEventListener("keydown", ({key, shiftKey}) => {
        if (key === "Enter") {
            viewer.stepMatch(shiftKey ? -1 : 1);
        } else if (key === "Escape") {
            viewer.choose({search: "", mark: ""});
            viewer.focusView();
        }
    });
}

/** The first click of a double click on the graph can open the details under the pointer. */
function ignoreStraySecondClicks() {
    let onGraph = false;
    part("workspace").addEventListener("click", event => {
        if (event.detail <= 1)
            onGraph = event.target === part("flame-canvas");
        else if (onGraph)
            event.stopPropagation();
    }, {capture: true});
}

/** @param {Viewer} viewer */
export function connectControls(viewer) {
    const help = byId("help", HTMLDialogElement);
    const toggleTheme = () => {
        setTheme(!isDark());
        viewer.render();
    };
    /** @type {Record<string, () => void>} */
    const clicks = {
        "theme": toggleTheme,
        "show-help": () => help.showModal(),
        "close-help": () => help.close(),
        "next-match": () => viewer.stepMatch(1),
        "previous-match": () => viewer.stepMatch(-1),
        "focus-matches": () => viewer.choose({focus: viewer.sought, search: "", mark: "", ...UNZOOMED}),
    };
    /** @type {Record<string, () => void>} */
    const keys = {
        "/": () => byId("search", HTMLInputElement).select(),
        "?": () => help.showModal(),
        "t": toggleTheme,
        "p": () => viewer.nextPlugin(),
        "n": clicks["next-match"],
        "N": clicks["previous-match"],
        "f": () => viewer.selected >= 0 && viewer.focusOnFunction(viewer.selected),
        "h": () => viewer.selected >= 0 && viewer.hide(viewer.selected),
        "Escape": () => viewer.back(),
    };
    [...VIEWS.keys()].forEach((view, i) => {
        if (!part(`tab-${view}`).hidden)
            clicks[`tab-${view}`] = keys[i + 1] = () => {
                viewer.choose({view});
                viewer.focusView();
            };
    });
    for (const [id, action] of Object.entries(clicks))
        part(id).addEventListener("click", action);
    document.addEventListener("keydown", event => {
        const {target} = event;
        const typing = target instanceof HTMLSelectElement ||
            (target instanceof HTMLInputElement && target.type !== "checkbox");
        if (typing || document.querySelector("dialog[open]") || event.altKey || event.ctrlKey || event.metaKey ||
            !(event.key in keys))
            return;
        event.preventDefault();
        keys[event.key]();
    });
    addEventListener("hashchange", () => viewer.choose(parseState(location.hash), "skip"));
    connectMenus(viewer);
    connectSearch(viewer);
    ignoreStraySecondClicks();
}
