// What the user has chosen, and keeping every part of the page in step with it.
import {Box} from "./boxes.js";
import {showBuild} from "./build.js";
import {Amounts, Calls, functionsWhere, nodesUnder} from "./calls.js";
import {changeColour, colourOf, swatch} from "./colours.js";
import {functionColumns, lineColumns} from "./columns.js";
import {showDetails} from "./details.js";
import {button, byId, element, part} from "./dom.js";
import {Flame} from "./flame.js";
import {brief, inFull, quantity} from "./format.js";
import {matcher} from "./names.js";
import {showOwners} from "./owners.js";
import {NO_CHANGE, WITHIN_DRIFT} from "./significance.js";
import {Table} from "./table.js";
import {Timeline} from "./timeline.js";

export const VIEWS = ["flame", "inverted", "functions", "lines"];
const LEGEND_ENTRIES = 12;

export class Viewer {
    /** @param {import("./payload.js").Profile} profile */
    constructor(profile) {
        this.profile = profile;
        /** @type {import("./calls.js").Choice} */
        this.choice = {event: 0, process: -1, thread: -1, range: null, focus: null, buildRows: []};
        this.view = "flame";
        this.selected = -1;
        /** @type {{name: string, functions: Uint8Array, nodes: Uint8Array} | null} From the search or the legend. */
        this.marked = null;
        this.plugins = profile.groups.flatMap((group, index) => group.plugin ? [this.markGroup(index)] : []);
        this.calls = new Calls(profile, this.choice);
        this.flame = new Flame(Box.root(this.calls, false), fn => this.select(fn));
        this.functionTable = new Table(part("functions"), fn => this.select(fn));
        this.lineTable = new Table(part("lines"), line => this.select(profile.lines[line].fn));
        const tint = profile.groups.find(group => group.plugin);
        const pluginBand = tint ? {tint, ...this.mark("", func => profile.groups[func.group].plugin)} : null;
        this.timeline = new Timeline(profile, this.choice, pluginBand, range => this.choose({range}));
    }

    /**
     * @param {string} name
     * @param {(func: import("./payload.js").Func) => boolean} wanted
     */
    mark(name, wanted) {
        const functions = functionsWhere(this.profile, wanted);
        return {name, functions, nodes: nodesUnder(this.profile, functions)};
    }

    /** @param {number} group */
    markGroup(group) {
        return this.mark(this.profile.groups[group].name, func => func.group === group);
    }

    /** @param {Partial<import("./calls.js").Choice>} change */
    choose(change) {
        Object.assign(this.choice, change);
        this.calls = new Calls(this.profile, this.choice);
        this.flame.show(Box.root(this.calls, this.view === "inverted"), !("focus" in change));
        this.render();
    }

    /** @param {string} view */
    showView(view) {
        this.view = view;
        const shown = view === "inverted" ? "flame" : view;
        for (const name of VIEWS) {
            part(`tab-${name}`).setAttribute("aria-pressed", String(name === view));
            if (name !== "inverted")
                part(name).hidden = name !== shown;
        }
        if (shown === "flame" && this.flame.root.inverted !== (view === "inverted"))
            this.flame.show(Box.root(this.calls, view === "inverted"), false);
        this.flame.layOut();
        this.renderView();
        part(shown).focus();
    }

    /** @param {number} fn */
    select(fn) {
        this.selected = fn;
        showDetails(this.calls, fn, {select: other => this.select(other), focus: other => this.focusOn(other)});
    }

    /** @param {number} fn */
    focusOn(fn) {
        const {name} = this.profile.functions[fn];
        const functions = functionsWhere(this.profile, (func, index) => index === fn || func.name === `[for ${name}]`);
        this.choose({focus: {name, functions}});
    }

    /** Focuses on each plugin in turn, and then on none. */
    nextPlugin() {
        const current = this.plugins.findIndex(plugin => plugin === this.choice.focus);
        this.choose({focus: this.plugins[current + 1] ?? null});
    }

    /** @param {string} query */
    search(query) {
        const field = byId("search", HTMLInputElement);
        field.value = query;
        field.setCustomValidity("");
        this.marked = null;
        try {
            const matches = matcher(query);
            if (query)
                this.marked = this.mark(query, func => matches(func.name));
        } catch (error) {
            if (!(error instanceof SyntaxError))
                throw error;
            field.setCustomValidity("not a valid pattern");
        }
        this.render();
    }

    /** Undoes the narrowest choice that is in force. */
    back() {
        if (this.marked || byId("search", HTMLInputElement).value)
            this.search("");
        else if (this.flame.zoomed.parent && !part("flame").hidden)
            this.flame.zoom(this.flame.root);
        else if (this.choice.focus)
            this.choose({focus: null});
        else if (this.choice.buildRows.length)
            this.choose({buildRows: this.choice.buildRows.slice(0, -1)});
        else if (this.choice.range)
            this.choose({range: null});
        else
            this.flame.select(this.flame.root);
    }

    render() {
        const {calls, marked, choice: {focus}} = this;
        part("chosen").textContent = this.profile.diff ? inFull(calls, calls.whole)
            : quantity(calls.whole.total, calls.event.unit);
        part("matched").textContent = marked ? `${brief(calls, calls.amountIn(marked.nodes))} matched`
            : byId("search", HTMLInputElement).validationMessage;
        part("reset-focus").hidden = !focus;
        part("focus-name").textContent = focus ? focus.name : "";
        part("focus-share").textContent = brief(calls, calls.byNode.at(0));
        this.timeline.marked = marked?.nodes ?? calls.focused;
        this.timeline.draw();
        showBuild(calls, this.choice.buildRows, buildRows => this.choose({buildRows}));
        showOwners(calls, owner => this.choose({focus: owner}));
        this.renderPlugins();
        this.renderLegend();
        this.renderView();
        this.select(this.selected);
    }

    renderView() {
        const {calls, profile} = this;
        const matches = this.marked?.functions ?? null;
        if (this.view === "functions") {
            const rows = calls.total.ranked().filter(fn => profile.functions[fn].code && (!matches || matches[fn]));
            this.functionTable.show(functionColumns(calls), rows, "No function matches this choice.");
        } else if (this.view === "lines") {
            const rows = calls.byLine.ranked().filter(line => !matches || matches[profile.lines[line].fn]);
            this.lineTable.show(lineColumns(calls), rows, profile.lines.length ? "No line matches this choice."
                : "This profile has no source lines. Compile with -g or -finfo-table-map to get them.");
        } else {
            this.flame.matches = matches;
            this.flame.draw();
        }
    }

    renderPlugins() {
        part("plugins").replaceChildren(...this.plugins.filter(plugin => plugin !== this.choice.focus).map(plugin => {
            const made = button("control plugin", () => this.choose({focus: plugin}),
                element("span", "badge", "plugin"), element("span", "name", plugin.name),
                element("b", "", brief(this.calls, this.calls.amountIn(plugin.nodes))));
            return Object.assign(made, {title: "Show only this plugin and what it calls (p)"});
        }));
    }

    renderLegend() {
        const {calls, profile: {groups, functions, diff}} = this;
        if (diff) {
            /** @type {[import("./significance.js").Verdict, number, string][]} The number is BEFORE's part. */
            const scale = [["lower", 1, "vanished"], ["lower", 0.6, "less"], [NO_CHANGE, 0.5, "within noise"],
                [WITHIN_DRIFT, 0.5, "cannot tell from drift"], ["higher", 0.4, "more"], ["higher", 0, "new"]];
            part("legend").replaceChildren(element("span", "quiet", "Width is before plus after"),
                ...scale.map(([verdict, before, name]) =>
                    element("span", "key", swatch(changeColour(verdict, {total: 1, before})), name)));
            return;
        }
        const self = new Amounts(groups.length, false);
        functions.forEach((func, fn) => self.add(func.group, calls.self, fn));
        const keys = self.ranked().slice(0, LEGEND_ENTRIES).map(index => {
            const group = groups[index];
            const pressed = this.marked?.name === group.name;
            const key = button("key", () => {
                byId("search", HTMLInputElement).value = "";
                this.marked = pressed ? null : this.markGroup(index);
                this.render();
            }, swatch(colourOf(group)), element("span", "name", group.name),
            element("span", "quiet", brief(calls, self.at(index))));
            key.setAttribute("aria-pressed", String(pressed));
            return key;
        });
        part("legend").replaceChildren(element("span", "quiet", "Self by package"), ...keys);
    }
}
