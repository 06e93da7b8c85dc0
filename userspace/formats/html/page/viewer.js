// Keeps every part of the page in step with what the user has chosen.
import {parseRange, parseState, toggled, writeAddress} from "./address.js";
import {Box, pathWithout} from "./boxes.js";
import {showBreadcrumb, showChoices} from "./breadcrumb.js";
import {Calls} from "./calls.js";
import {CallTree} from "./calltree.js";
import {isDark} from "./colours.js";
import {functionColumns} from "./columns.js";
import {showDetails} from "./details.js";
import {byId, fillMenu, part, pressedIf} from "./dom.js";
import {Flame} from "./flame.js";
import {brief, counted, grouped} from "./format.js";
import {showFigures, showMenus} from "./header.js";
import {showLegend} from "./legend.js";
import {Matches, functionsOf, plainName, searchPattern, splitAtColon} from "./matches.js";
import {PROCESSES, THREADS} from "./payload.js";
import {reshape} from "./shape.js";
import {Sidebar, showFindings} from "./sidebar.js";
import {showSource} from "./source.js";
import {Table} from "./table.js";
import {Timeline} from "./timeline.js";

/** @typedef {import("./address.js").State} State */

/** Each view, and the element that shows it. */
export const VIEWS = new Map([["flame", "graph"], ["inverted", "graph"], ["functions", "functions"],
    ["source", "source"], ["tree", "tree"]]);
export const UNZOOMED = {zoom: "", invertedZoom: ""};

export class Viewer {
    /** @param {import("./payload.js").Profile} profile */
    constructor(profile) {
        this.profile = profile;
        this.state = parseState(location.hash);
        /** @type {Map<string, {inputs: unknown[], result: any}>} */
        this.stages = new Map();
        /** @type {import("./address.js").Choose} */
        this.choose = (change, step = "push") => {
            this.state = {...this.state, ...change};
            writeAddress(this.state, step);
            this.render();
        };
        /** @type {import("./flame.js").BoxActions} */
        const boxActions = {zoom: box => this.zoom(box), select: box => this.select(box.fn, "skip")};
        /** @type {import("./sidebar.js").SidebarActions} */
        const actions = {choose: this.choose, select: fn => this.select(fn), focus: focus => this.focus(focus),
            showPath: path => this.showPath(path)};
        this.flame = new Flame(boxActions);
        this.callTree = new CallTree(boxActions);
        this.table = new Table(part("functions"), fn => this.select(fn, "replace"));
        this.sidebar = new Sidebar(actions);
        this.timeline = new Timeline(profile, this.choose);
        showFindings(profile, actions);
    }

    /**
     * Does a piece of work only if one of its inputs has changed since it was last done.
     * @template Result
     * @param {string} name
     * @param {unknown[]} inputs
     * @param {() => Result} work
     * @returns {Result}
     */
    stage(name, inputs, work) {
        let last = this.stages.get(name);
        if (!last || last.inputs.some((input, i) => input !== inputs[i]))
            this.stages.set(name, last = {inputs, result: work()});
        return last.result;
    }

    get view() {
        const {view} = this.state;
        return VIEWS.has(view) ? view : this.profile.inverted ? "inverted" : "flame";
    }

    /**
     * The chosen samples added up, with a focus or without.
     * @param {string} focus
     */
    callsFor(focus) {
        const {profile, state} = this, {facets} = profile;
        const event = profile.events.find(({name}) => name === state.event) ?? profile.events[0];
        const kind = focus ? "focused" : "whole";
        const shaped = this.stage(`${kind} shape`,
            [event, focus, state.group, state.merge, state.recursion, JSON.stringify(state.hide)],
            () => reshape(profile, event, {focus: focus ? functionsOf(profile, focus) : null, merge: state.merge,
                group: facets.find(({key}) => key === state.group), foldRecursion: !!state.recursion,
                hidden: state.hide}));
        return this.stage(`${kind} calls`,
            [shaped, event, state.process, state.thread, state.range, JSON.stringify(state.where)],
            () => new Calls(shaped, {event, range: profile.timed ? parseRange(profile, state.range) : null,
                scope: [{facet: facets[PROCESSES], name: state.process}, {facet: facets[THREADS], name: state.thread}]
                    .filter(({name}) => name),
                where: state.where.map(splitAtColon)
                    .map(([key, name]) => ({facet: facets.find(facet => facet.key === key), name}))}));
    }

    get calls() {
        return this.callsFor(this.state.focus);
    }

    /** What is searched for or marked in the legend, as functionsOf takes it; or "". */
    get sought() {
        const {search, mark} = this.state;
        return search ? `search:${search}` : mark ? `package:${mark}` : "";
    }

    get matches() {
        const {calls, sought} = this;
        return this.stage("matches", [calls, sought],
            () => sought ? new Matches(calls, functionsOf(calls.profile, sought)) : null);
    }

    get root() {
        const {calls} = this, inverted = this.view === "inverted";
        return this.stage(inverted ? "inverted root" : "root", [calls], () => Box.root(calls, inverted));
    }

    get zoomKey() {
        return this.view === "inverted" ? "invertedZoom" : "zoom";
    }

    get showsBoxes() {
        return this.view !== "functions" && this.view !== "source";
    }

    /** The function whose details are shown, or -1. */
    get selected() {
        const {profile: {functions}, total} = this.calls, {details} = this.state;
        return this.stage("selected", [total, details], () => functions.reduce((best, {name}, fn) =>
            name === details && !(total.total[best] >= total.total[fn]) ? fn : best, -1));
    }

    /**
     * @param {number} fn  Or -1.
     * @param {import("./address.js").Step} step
     */
    select(fn, step = "push") {
        this.choose({details: this.calls.profile.functions[fn]?.name ?? ""}, step);
    }

    /**
     * @param {Box} box
     * @param {import("./address.js").Step} step
     */
    zoom(box, step = "push") {
        this.flame.cursor = box;
        this.choose({[this.zoomKey]: box.path, details: box.func?.name ?? ""}, step);
    }

    /** @param {string} focus  As functionsOf takes it, or "". */
    focus(focus) {
        const [kind, name] = splitAtColon(focus);
        const named = this.profile.functions.filter(func => plainName(func.name) === plainName(name));
        const {total, profile} = this.callsFor("");
        const weight = (/** @type {(typeof named)[0]} */ func) => total.total[profile.functions.indexOf(func)];
        const details = kind === "owner" ? named.sort((a, b) => weight(b) - weight(a))[0]?.name ?? "" : undefined;
        this.choose({focus, ...UNZOOMED, details: details ?? this.state.details});
    }

    /** @param {number} fn */
    focusOnFunction(fn) {
        const {name, value} = this.calls.profile.functions[fn];
        const {group} = this.state;
        if (fn < this.profile.functions.length)
            this.focus(`function:${name}`);
        else if (this.calls.profile.functions[fn].code)
            this.focus(`part:${name}`);
        else
            this.choose({where: toggled(this.state.where, `${group}:${value}`)});
    }

    /** @param {number} fn */
    hide(fn) {
        const {name} = this.calls.profile.functions[fn];
        const {hide, zoom, invertedZoom} = this.state;
        this.choose({hide: [...new Set([...hide, name])], details: "", zoom: pathWithout(zoom, name),
            invertedZoom: pathWithout(invertedZoom, name)});
    }

    /** Focuses on each plugin in turn, and then on none. */
    nextPlugin() {
        const plugins = this.profile.groups.filter(group => group.plugin).map(({name}) => `package:${name}`);
        this.focus(plugins[plugins.indexOf(this.state.focus) + 1] ?? "");
    }

    /**
     * Zooms to the objects of a suspect. Its path leaves out the process, and the kinds that follow names.
     * @param {string} path
     */
    showPath(path) {
        this.state = {...parseState(""), view: "flame"};
        const {root} = this;
        const steps = path.split(" > ");
        const ends = root.children.map(process => process.descend(steps,
            ({func}, step) => func?.name === step || !!func?.name.startsWith(`${step} (`)));
        this.flame.cursor = ends.sort((a, b) => b.lineage().length - a.lineage().length)[0] ?? root;
        this.choose({zoom: this.flame.cursor.path});
    }

    /**
     * Goes to the next match, or the one before.
     * @param {number} direction
     */
    stepMatch(direction) {
        if (this.view === "functions")
            return void this.table.step(direction);
        const node = this.matches?.step(direction);
        if (node === undefined)
            return;
        const first = !this.matches?.visited;
        if (!this.showsBoxes)
            this.state = {...this.state, view: "flame"};
        this.zoom(this.root.boxOf(node), first ? "push" : "replace");
    }

    /** Undoes the narrowest choice that is in force. */
    back() {
        const {state, zoomKey} = this;
        if (this.sought)
            this.choose({search: "", mark: ""});
        else if (state[zoomKey] && this.showsBoxes)
            this.choose({[zoomKey]: "", details: ""});
        else if (state.focus)
            this.choose({focus: "", ...UNZOOMED, details: ""});
        else if (state.details)
            this.choose({details: ""});
        else if (state.where.length)
            this.choose({where: state.where.slice(0, -1)});
        else
            this.choose({range: "", span: ""});
    }

    render() {
        const {profile, state, calls, matches, choose} = this;
        const dark = isDark();
        const process = profile.facets[PROCESSES].values.findIndex(({name}) => name === state.process);
        this.stage("menus", [state.event, state.process, state.thread], () => showMenus(profile, state, process));
        this.stage("sidebar", [calls, dark], () => {
            showFigures(calls);
            this.sidebar.show(calls, this.callsFor(""), state, process);
        });
        this.stage("choices", [calls, state.span], () => showChoices(calls, state, choose));
        this.stage("legend", [calls, state.mark, dark], () => showLegend(calls, state.mark, choose));
        this.stage("timeline", [calls, matches, state.span, state.tracks, dark],
            () => this.timeline.show({calls, state, process, matching: matches?.under}));
        this.renderControls();
        this.renderDetails(dark);
        this.renderView(dark);
    }

    renderControls() {
        const {profile, state, calls, matches, view} = this;
        for (const name of VIEWS.keys())
            pressedIf(part(`tab-${name}`), name === view);
        /** @type {[string, string][]} */
        const groups = profile.facets.filter(({values}) => values.length > 1)
            .map(({key, title}) => [key, `By ${key === "owner" ? "owner" : title.toLowerCase()}`]);
        this.stage("group", [state.group],
            () => fillMenu("group", [["", "Not grouped"], ...groups], state.group).hidden = !groups.length);
        byId("merge", HTMLSelectElement).value = state.merge;
        byId("recursion", HTMLInputElement).checked = !!state.recursion;
        byId("chains", HTMLInputElement).checked = !state.chains;
        const isHeap = calls.event.name === "live";
        part("chains-choice").hidden = isHeap;
        part("tab-functions").textContent = byId("merge", HTMLSelectElement).options[0].text =
            isHeap ? "Objects" : "Functions";
        part("tab-tree").textContent = isHeap ? "Holder tree" : "Call tree";
        const field = byId("search", HTMLInputElement);
        field.placeholder = `Search ${isHeap ? "object" : "function"} or package`;
        if (field.value !== state.search)
            field.value = state.search;
        const count = matches?.places.length ?? 0;
        part("matched").textContent = !matches ? "" : !searchPattern(state.search) ? "not a valid pattern"
            : !count ? "no match" : brief(calls, matches.amount);
        part("match-number").textContent = matches && matches.visited >= 0
            ? `place ${grouped(matches.visited + 1)} of ${grouped(count)}` : `in ${counted(count, "place")}`;
        part("match-controls").hidden = !count;
    }

    /** @param {boolean} dark */
    renderDetails(dark) {
        const {calls, selected, state: {focus}} = this;
        this.stage("details", [calls, selected, dark], () => {
            // A focus cuts off the callers of its own functions, and changes nothing else about them.
            const isFocus = focus && selected >= 0 && functionsOf(this.profile, focus)[selected];
            showDetails(isFocus ? this.callsFor("") : calls, selected, {select: fn => this.select(fn),
                focus: fn => this.focusOnFunction(fn), hide: fn => this.hide(fn)});
        });
    }

    /** @param {boolean} dark */
    renderView(dark) {
        const {calls, matches, view, state} = this;
        const empty = !calls.byNode.total[0];
        part("nothing").hidden = !empty;
        part("nothing-why").textContent = this.profile.samples.node.length ? "None fit what is chosen above."
            : "Nothing ran at that time, or nothing fits the options that were given.";
        for (const id of VIEWS.values())
            part(id).hidden = empty || id !== VIEWS.get(view);
        const zoomed = this.showsBoxes ? this.root.follow(state[this.zoomKey]) : null;
        this.stage("breadcrumb", [zoomed], () => showBreadcrumb(zoomed, box => this.zoom(box)));
        this.stage("view", [calls, matches, view, zoomed, state.chains, dark], () => {
            const functions = matches?.functions;
            // In a heap, the chain of holders is the answer.
            const foldChains = !state.chains && calls.event.name !== "live";
            if (zoomed)
                (view === "tree" ? this.callTree : this.flame).show({zoomed, matches, foldChains});
            else if (view === "source")
                showSource(calls, functions, fn => this.select(fn));
            else
                this.table.show(functionColumns(calls), calls.total.ranked().filter(fn =>
                    calls.profile.functions[fn].code && (!functions || functions[fn])), "No function matches.");
        });
    }

    /** Gives the keys to the view. */
    focusView() {
        const id = VIEWS.get(this.view);
        part(id === "graph" ? "flame" : id ?? "flame").focus({preventScroll: true});
    }
}
