// The answers, beside every view: findings, plugins, a build's tables, owners, pauses, the hottest functions and tags.
// All but the findings follow what the user has chosen.
import {rangeText, toggled} from "./address.js";
import {gauge} from "./columns.js";
import {button, element, part, pressedIf} from "./dom.js";
import {brief, grouped, moment, quantity} from "./format.js";
import {Matches, functionsOf} from "./matches.js";
import {functionName, nameParts} from "./names.js";
import {LABELS, OWNERS, STATES} from "./payload.js";
import {pausesIn} from "./series.js";

/**
 * @typedef {import("./calls.js").Calls} Calls
 * @typedef {import("./payload.js").Facet} Facet
 *
 * @typedef {object} SidebarActions
 * @property {import("./address.js").Choose} choose
 * @property {(fn: number) => void} select
 * @property {(description: string) => void} focus  As functionsOf takes it.
 * @property {(path: string) => void} showPath  Of a heap's suspect.
 */

const [FIRST_ROWS, MORE_ROWS] = [5, 40];
const LEAST_TAG_SHARE = 0.01;
/** A build's tables come first if they hold this share, as in build_costs.c. */
const LEADING_SHARE = 0.1;

/**
 * @param {import("./payload.js").Profile} profile
 * @param {SidebarActions} actions
 */
export function showFindings({findings}, actions) {
    part("findings").hidden = !findings.length;
    part("findings").append(...findings.map(({text, advice, owner, path}, index) => {
        const remedy = element("details", "", element("summary", "", "What to try"), advice);
        remedy.open = !index;
        const show = owner ? () => actions.focus(`owner:${owner}`) : path ? () => actions.showPath(path) : null;
        return element("article", "finding", element("p", "", text, " ", show ? button("link", show, "Show") : ""),
            remedy);
    }));
}

export class Sidebar {
    /** @param {SidebarActions} actions */
    constructor(actions) {
        this.actions = actions;
        /** @type {Map<string, number>} How many rows the user has asked for, by title. */
        this.limits = new Map();
    }

    /**
     * @template Item
     * @param {string} title
     * @param {Item[]} items
     * @param {(item: Item) => HTMLElement} row
     * @returns {HTMLElement}
     */
    section(title, items, row) {
        const limit = this.limits.get(title) ?? FIRST_ROWS;
        const made = element("section", "", element("h2", "", title), ...items.slice(0, limit).map(row));
        if (items.length > limit)
            made.append(button("more", () => {
                this.limits.set(title, limit + MORE_ROWS);
                made.replaceWith(Object.assign(this.section(title, items, row), {id: made.id}));
            }, `and ${grouped(items.length - limit)} more`));
        return Object.assign(made, {hidden: !items.length});
    }

    /**
     * @param {Calls} calls
     * @param {import("./address.js").State} state
     * @param {Facet} facet
     */
    facetSection(calls, state, facet) {
        const {all, inferred} = calls.byValue(facet);
        const isOwners = facet === calls.profile.facets[OWNERS];
        return Object.assign(this.section(facet.title, all.ranked(), index => {
            const {name, note, marker} = facet.values[index];
            const entry = `${facet.key}:${name}`;
            const guessed = inferred.total[index] && !calls.profile.diff &&
                `${brief(calls, inferred.at(index))} inferred`;
            const focuses = isOwners && !marker;
            const undoes = focuses && state.focus === entry;
            const view = facet.key.endsWith("lines") && facet.build ? "source" : state.view;
            const row = button(isOwners ? "row owner" : "row", () => focuses ? this.actions.focus(undoes ? "" : entry)
                : this.actions.choose({where: toggled(state.where, entry), view}), gauge(calls, all.at(index)),
            element("span", "name", ...nameParts(name)),
            element("span", "quiet", [guessed, note?.replace(/.*\//, "")].filter(Boolean).join(" · ")));
            return Object.assign(pressedIf(row, undoes || state.where.includes(entry)), {title: name});
        }), {id: `facet-${facet.key}`});
    }

    /**
     * @param {Calls} calls
     * @param {import("./address.js").State} state
     */
    pluginSection(calls, state) {
        const {profile} = calls;
        return Object.assign(this.section("Plugins", profile.groups.filter(group => group.plugin), ({name}) => {
            const entry = `package:${name}`;
            const {amount} = new Matches(calls, functionsOf(profile, entry));
            return pressedIf(button("row", () => this.actions.focus(state.focus === entry ? "" : entry),
                gauge(calls, amount), element("span", "name", element("bdi", "", name))), state.focus === entry);
        }), {id: "plugins"});
    }

    /**
     * @param {Calls} calls
     * @param {number} process  Or -1 for all.
     */
    pauseSection({profile, range}, process) {
        const {start, nanos, syncNanos, generation} = profile.pauses;
        const longest = pausesIn(profile, range, process).sort((a, b) => nanos[b] - nanos[a]);
        return Object.assign(this.section("Longest pauses", longest, i => button("row", () => {
            const length = nanos[i] / 1000;
            // A pause's samples all bear the time of its start, so that must not be rounded.
            this.actions.choose({range: rangeText(profile, [start[i] - 2, start[i] + length], 6),
                span: rangeText(profile, [start[i] - 2 * length, start[i] + 3 * length]),
                ...profile.events.some(event => event.name === "pause") ? {event: "pause"} : {}});
        }, element("span", "gauge", quantity(nanos[i], "nanoseconds")),
        element("span", "name", `at ${moment(profile, start[i], 1000)}, ` +
            (generation[i] < 0 ? "never began" : `generation ${generation[i]}`)),
        element("span", "quiet", syncNanos[i] > nanos[i] / 10
            ? `${quantity(syncNanos[i], "nanoseconds")} of it waiting` : ""))), {id: "pauses"});
    }

    /** @param {Calls} calls */
    hottestSection(calls) {
        const {profile, self, event} = calls;
        const title = profile.diff ? "Largest changes" : event.name === "live" ? "What is live" : "Hottest functions";
        return Object.assign(this.section(title, self.ranked(), fn => button("row", () => this.actions.select(fn),
            gauge(calls, self.at(fn)), functionName(profile, fn))), {id: "hottest"});
    }

    /**
     * @param {Calls} calls
     * @param {Calls} unfocused  A table whose row is in focus keeps its other rows, so that they are a click away.
     * @param {import("./address.js").State} state
     * @param {number} process  Or -1 for all.
     */
    show(calls, unfocused, state, process) {
        const {facets} = calls.profile;
        /** @param {Facet[]} chosen */
        const sections = (...chosen) => chosen.map(facet => this.facetSection(calls, state, facet));
        const tables = facets.filter(facet => facet.build && facet.values.length > Number(facet.key === "packages"));
        const build = Object.assign(element("div", "", ...sections(...tables)), {id: "build"});
        const owners = facets[OWNERS].values.every(value => value.marker) ? []
            : [this.facetSection(state.focus.startsWith("owner:") ? unfocused : calls, state, facets[OWNERS])];
        const waits = sections(...calls.event.name === "wall" ? [facets[STATES]] : []);
        const tags = sections(...facets.filter((facet, index) => facet.values.length > 1 && !facet.build &&
            (index === LABELS || index > OWNERS) && (state.where.some(entry => entry.startsWith(`${facet.key}:`)) ||
                calls.byValue(facet).all.total.some(total => total >= LEAST_TAG_SHARE * calls.whole.total))));
        part("answers").replaceChildren(this.pluginSection(unfocused, state),
            ...buildLeads(calls.profile) ? [build, ...owners] : [...owners, build], ...waits,
            this.pauseSection(calls, process), this.hottestSection(calls), ...tags);
    }
}

/** @param {import("./payload.js").Profile} profile */
export function buildLeads({facets, samples, events: [{first, end}]}) {
    const modules = facets.find(facet => facet.key === "modules");
    let compiling = 0;
    for (let i = first; modules?.values.length && i < end; i++)
        compiling += Number(modules.byContext[samples.context[i]] >= 0);
    return compiling > LEADING_SHARE * (end - first);
}
