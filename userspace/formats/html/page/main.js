// Loads the profile and connects the controls and keys.
import {isDark} from "./colours.js";
import {byId, element, part} from "./dom.js";
import {decodeProfile} from "./payload.js";
import {VIEWS, Viewer} from "./viewer.js";

/**
 * A menu with a single real entry is no choice, and is hidden.
 * @param {string} id
 * @param {string | null} all  The entry that chooses every one.
 * @param {{name: string, value: number}[]} entries
 */
function fillMenu(id, all, entries) {
    const menu = byId(id, HTMLSelectElement);
    menu.replaceChildren(...all ? [new Option(all, "-1")] : []);
    for (const {name, value} of entries)
        menu.add(new Option(name, String(value)));
    menu.hidden = entries.length < 2;
}

/** @param {Viewer} viewer */
function connectMenus(viewer) {
    const {events, processes, threads} = viewer.profile;
    /** @param {number} chosen */
    const fillThreads = chosen => fillMenu("thread", "All threads", threads
        .map(({name, process}, value) => ({name, process, value}))
        .filter(({process}) => chosen < 0 || process === chosen));
    /** @type {(id: string, action: (value: number) => void) => void} */
    const onChange = (id, action) =>
        part(id).addEventListener("change", () => action(Number(byId(id, HTMLSelectElement).value)));
    fillMenu("event", null, events.map(({name}, value) => ({name, value})));
    fillMenu("process", "All processes", processes.map((process, value) => ({...process, value}))
        .sort((a, b) => b.share - a.share));
    fillThreads(-1);
    onChange("event", event => viewer.choose({event}));
    onChange("thread", thread => viewer.choose({thread}));
    onChange("process", process => {
        fillThreads(process);
        viewer.choose({process, thread: -1});
    });
}

/** @param {boolean} dark */
function setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
}

/** @param {Viewer} viewer */
function connectControls(viewer) {
    const search = byId("search", HTMLInputElement);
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
        "reset-zoom": () => viewer.flame.zoom(viewer.flame.root),
        "reset-focus": () => viewer.choose({focus: null}),
    };
    /** @type {Record<string, () => void>} */
    const keys = {
        "/": () => search.select(),
        "?": () => help.showModal(),
        "t": toggleTheme,
        "p": () => viewer.nextPlugin(),
        "f": () => viewer.selected >= 0 && viewer.focusOn(viewer.selected),
        "Escape": () => viewer.back(),
    };
    VIEWS.filter(view => !part(`tab-${view}`).hidden)
        .forEach((view, i) => clicks[`tab-${view}`] = keys[i + 1] = () => viewer.showView(view));
    for (const [id, action] of Object.entries(clicks))
        part(id).addEventListener("click", action);
    document.addEventListener("keydown", event => {
        const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
        if (typing || help.open || event.altKey || event.ctrlKey || event.metaKey || !(event.key in keys))
            return;
        event.preventDefault();
        keys[event.key]();
    });
    search.addEventListener("input", () => viewer.search(search.value));
    search.addEventListener("keydown", ({key}) => {
        if (key !== "Enter" && key !== "Escape")
            return;
        if (key === "Enter" && viewer.marked)
            viewer.choose({focus: viewer.marked});
        viewer.search("");
        viewer.showView(viewer.view);
    });
}

async function main() {
    setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
    const profile = await decodeProfile(part("profile").textContent ?? "");
    document.title = `${profile.title} · ghcprof`;
    part("title").textContent = part("title").title = profile.title;
    part("facts").append(...profile.facts.map(fact => element("span", "", fact)));
    part("warnings").append(...profile.warnings.map(warning => element("div", "", warning)));
    part("tab-lines").hidden = profile.diff;
    part("whose-work").hidden = profile.owners.every(owner => owner.marker);
    part("owners").hidden = part("whose-work").hidden && !profile.works.length;
    part("loading").hidden = true;
    part("app").hidden = false;
    const viewer = new Viewer(profile);
    connectMenus(viewer);
    connectControls(viewer);
    viewer.render();
    viewer.showView(profile.inverted ? "inverted" : "flame");
    performance.mark("drawn");
}

main().catch(error => {
    part("loading").hidden = false;
    part("loading").textContent = `This profile cannot be shown (${error.message}). The file may be damaged, ` +
        "or the browser older than Chrome 103, Firefox 113 or Safari 16.4.";
    throw error;
});
