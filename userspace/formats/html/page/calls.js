// Adds up the samples that the user has chosen. Nothing here touches the document.

/**
 * @typedef {import("./payload.js").Profile} Profile
 *
 * @typedef {object} Choice
 * @property {number} event
 * @property {number} process  Or -1 for all.
 * @property {number} thread  Or -1 for all.
 * @property {[number, number] | null} range  In microseconds.
 * @property {{name: string, functions: Uint8Array} | null} focus
 * @property {number[]} buildRows  Only the samples that count for all of these.
 *
 * @typedef {{total: number, before: number}} Amount  In a comparison, `total` is both sides together.
 */

/** An amount for each node, function or line. */
export class Amounts {
    /**
     * @param {number} count
     * @param {boolean} diff
     */
    constructor(count, diff) {
        this.total = new Float64Array(count);
        this.before = diff ? new Float64Array(count) : null;
    }

    /**
     * @param {number} index
     * @param {Amounts} source
     * @param {number} sourceIndex
     */
    add(index, source, sourceIndex) {
        this.total[index] += source.total[sourceIndex];
        if (this.before && source.before)
            this.before[index] += source.before[sourceIndex];
    }

    /**
     * @param {number} index
     * @returns {Amount}
     */
    at(index) {
        return {total: this.total[index], before: this.before ? this.before[index] : 0};
    }

    /** The indices that have any weight, heaviest first. */
    ranked() {
        const indices = [];
        for (let index = 0; index < this.total.length; index++)
            if (this.total[index])
                indices.push(index);
        return indices.sort((a, b) => this.total[b] - this.total[a]);
    }
}

/**
 * Which nodes are in one of these functions, or are called from one.
 * @param {Profile} profile
 * @param {Uint8Array} functions
 */
export function nodesUnder({tree: {fn, parent}}, functions) {
    const under = new Uint8Array(fn.length);
    for (let node = 1; node < fn.length; node++)
        under[node] = under[parent[node]] | functions[fn[node]];
    return under;
}

/**
 * @param {Profile} profile
 * @param {(func: import("./payload.js").Func, index: number) => boolean} wanted
 */
export function functionsWhere(profile, wanted) {
    return Uint8Array.from(profile.functions, (func, index) => Number(wanted(func, index)));
}

/**
 * @param {Profile} profile
 * @param {Choice} choice
 */
export function chosenTracks(profile, {event, process, thread}) {
    return profile.tracks.map(track => track.event === event && (process < 0 || track.process === process) &&
        (thread < 0 || track.thread === thread));
}

export class Calls {
    /**
     * @param {Profile} profile
     * @param {Choice} choice
     */
    constructor(profile, choice) {
        const {diff, tree, functions, lines, samples} = profile;
        this.profile = profile;
        this.event = profile.events[choice.event];
        this.focused = choice.focus && nodesUnder(profile, choice.focus.functions);
        /** What shares are shares of. A focus does not change it. */
        this.whole = {total: 0, before: 0};
        /** @type {number[]} The samples that are chosen and in focus. */
        this.chosen = [];
        this.bySample = new Amounts(samples.node.length, diff);
        this.byNode = new Amounts(tree.fn.length, diff);
        this.byLine = new Amounts(lines.length, diff);
        this.self = new Amounts(functions.length, diff);
        this.total = new Amounts(functions.length, diff);
        this.addSamples(choice);
        for (let node = tree.fn.length - 1; node > 0; node--)
            if (this.byNode.total[node])
                this.byNode.add(tree.parent[node], this.byNode, node);
        /** Where the flame graph starts: the processes, or the outermost calls of the focus. */
        this.roots = this.findRoots();
        this.forOutermost(node => this.total.add(tree.fn[node], this.byNode, node));
    }

    /** @param {Choice} choice */
    addSamples(choice) {
        const {samples, tracks, tree, works} = this.profile;
        const wantedWorks = works.map(rows => choice.buildRows.every(row => rows.includes(row)));
        const wanted = chosenTracks(this.profile, choice);
        const [from, to] = choice.range ?? [0, Infinity];
        for (let i = 0; i < samples.node.length; i++) {
            const node = samples.node[i];
            if (!wanted[samples.track[i]] || samples.micros[i] < from || samples.micros[i] >= to)
                continue;
            this.whole.total += this.bySample.total[i] = samples.weight[i];
            if (this.bySample.before && tracks[samples.track[i]].before)
                this.whole.before += this.bySample.before[i] = samples.weight[i];
            if (!node || (this.focused && !this.focused[node]))
                continue;
            if (choice.buildRows.length && !wantedWorks[samples.work[i]])
                continue;
            this.chosen.push(i);
            this.byNode.add(node, this.bySample, i);
            this.self.add(tree.fn[node], this.bySample, i);
            if (samples.line[i] >= 0)
                this.byLine.add(samples.line[i], this.bySample, i);
        }
    }

    findRoots() {
        const {parent} = this.profile.tree;
        const {focused, byNode} = this;
        const roots = [];
        for (let node = 1; node < parent.length; node++)
            if ((focused ? focused[node] && !focused[parent[node]] : !parent[node]) && byNode.total[node])
                roots.push(node);
        return roots;
    }

    /**
     * Visits each node whose function is not already on the stack above it, so that recursion counts once.
     * @param {(node: number) => void} visit
     */
    forOutermost(visit) {
        const {fn, firstChild, nextSibling} = this.profile.tree;
        const weight = this.byNode.total;
        const active = new Int32Array(this.profile.functions.length);
        // A negative entry leaves the node that was entered under that number.
        const pending = [...this.roots];
        for (let node = pending.pop(); node; node = pending.pop()) {
            if (node < 0) {
                active[fn[-node]]--;
                continue;
            }
            if (!active[fn[node]]++)
                visit(node);
            pending.push(-node);
            for (let child = firstChild[node]; child; child = nextSibling[child])
                if (weight[child])
                    pending.push(child);
        }
    }

    /**
     * The samples that have a marked node as their leaf.
     * @param {Uint8Array} nodes
     * @returns {Amount}
     */
    amountIn(nodes) {
        const sum = new Amounts(1, this.profile.diff);
        for (const sample of this.chosen)
            if (nodes[this.profile.samples.node[sample]])
                sum.add(0, this.bySample, sample);
        return sum.at(0);
    }

    /**
     * Who calls a function, and whom it calls. A sample counts once for the caller of the outermost call and once for
     * the callee of the innermost, so the callers add up to the total, and the callees to the total less self.
     * @param {number} wanted
     */
    neighbours(wanted) {
        const {tree: {fn, parent}, functions, diff, samples} = this.profile;
        const callers = new Amounts(functions.length, diff);
        const callees = new Amounts(functions.length, diff);
        const caller = new Int32Array(fn.length);
        const callee = new Int32Array(fn.length);
        for (let node = 1; node < fn.length; node++) {
            const above = parent[node];
            const here = fn[node] === wanted && (!this.focused || this.focused[node]);
            caller[node] = caller[above] || (here ? node : 0);
            if (!here && caller[node])
                callee[node] = fn[above] === wanted ? node : callee[above];
        }
        for (const sample of this.chosen) {
            const node = samples.node[sample];
            if (parent[caller[node]])
                callers.add(fn[parent[caller[node]]], this.bySample, sample);
            if (callee[node])
                callees.add(fn[callee[node]], this.bySample, sample);
        }
        return {callers, callees};
    }
}
