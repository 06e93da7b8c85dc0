// Adds up the samples that the user has chosen. Nothing here touches the document.
import {GC_GROUP, IS_COMPLETE, IS_GC, RUNTIME_GROUP} from "./payload.js";

/**
 * @typedef {import("./payload.js").Profile} Profile
 *
 * @typedef {object} Choice
 * @property {import("./payload.js").EventKind} event
 * @property {import("./payload.js").Span | null} range
 * @property {Condition[]} scope  Shares are shares of the samples that meet these.
 * @property {Condition[]} where  Only those that also meet these are shown.
 *
 * @typedef {{facet: import("./payload.js").Facet | undefined, name: string}} Condition
 *
 * @typedef {{total: number, before: number}} Amount  In a comparison, `total` is both sides together.
 */

export const [IN_SCOPE, IS_SHOWN] = [1, 2];

/** An amount for each node, function, line or context. */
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
     * @param {number} weight
     * @param {boolean} before
     */
    addWeight(index, weight, before) {
        this.total[index] += weight;
        if (before && this.before)
            this.before[index] += weight;
    }

    /**
     * @param {number} index
     * @returns {Amount}
     */
    at(index) {
        return {total: this.total[index], before: this.before ? this.before[index] : 0};
    }

    /** The indices that have any weight, heaviest first; in a comparison, the greatest change first. */
    ranked() {
        const {total, before} = this;
        const indices = [];
        // Scaled weights leave a little behind when they are subtracted.
        for (let index = 0; index < total.length; index++)
            if (total[index] > 1e-6)
                indices.push(index);
        const size = before ? total.map((both, index) => Math.abs(both - 2 * before[index])) : total;
        return indices.sort((a, b) => size[b] - size[a]);
    }
}

/**
 * The first index in a sorted run whose value is at least `wanted`.
 * @param {ArrayLike<number>} values
 * @param {number} wanted
 */
export function firstFrom(values, wanted, low = 0, high = values.length) {
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (values[middle] < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/**
 * For each context: 0, IN_SCOPE or IS_SHOWN.
 * @param {Profile} profile
 * @param {Choice} choice
 */
function judgeContexts({flags}, {scope, where}) {
    const verdicts = new Uint8Array(flags.length).fill(IS_SHOWN);
    [scope, where].forEach((conditions, otherwise) => conditions.forEach(({facet, name}) => {
        const wanted = facet?.values.findIndex(value => value.name === name) ?? -1;
        for (let context = 0; context < flags.length; context++)
            if (wanted < 0 || facet?.byContext[context] !== wanted)
                verdicts[context] = Math.min(verdicts[context], otherwise);
    }));
    return verdicts;
}

export class Calls {
    /**
     * @param {Profile} profile
     * @param {Choice} choice
     */
    constructor(profile, choice) {
        const {diff, tree, functions, lines, groups, flags, samples} = profile;
        const {event, range} = choice;
        this.profile = profile;
        this.event = event;
        this.range = range;
        this.contexts = judgeContexts(profile, choice);
        /** The samples of that time. */
        this.first = range ? firstFrom(samples.micros, range[0], event.first, event.end) : event.first;
        this.end = range ? firstFrom(samples.micros, range[1], event.first, event.end) : event.end;
        /** What shares are shares of. */
        this.whole = {total: 0, before: 0, samples: 0, complete: 0};
        this.byNode = new Amounts(tree.fn.length, diff);
        this.byContext = new Amounts(flags.length, diff);
        this.byLine = new Amounts(lines.length, diff);
        this.byGroup = new Amounts(groups.length, diff);
        this.self = new Amounts(functions.length, diff);
        this.total = new Amounts(functions.length, diff);
        this.addSamples();
        this.addNodes();
    }

    /** @param {number} sample */
    isBefore(sample) {
        return this.profile.diff && sample < this.profile.layers[0].samples;
    }

    addSamples() {
        const {samples: {node, weight, context, line, ownLine, compiledLine}, tree, flags, functions, timed} =
            this.profile;
        const {whole, contexts, byNode, byContext, byLine, byGroup, self} = this;
        const groupOf = Int32Array.from(functions, func => func.group);
        for (let i = this.first; i < this.end; i++) {
            if (!contexts[context[i]])
                continue;
            const before = this.isBefore(i);
            whole.total += weight[i];
            whole.before += before ? weight[i] : 0;
            whole.samples++;
            whole.complete += flags[context[i]] & IS_COMPLETE;
            if (node[i] < 0 || contexts[context[i]] !== IS_SHOWN)
                continue;
            byNode.addWeight(node[i], weight[i], before);
            byContext.addWeight(context[i], weight[i], before);
            if (line[i] >= 0)
                byLine.total[line[i]] += weight[i];
            // A local function may stand on the line of the one that calls it.
            if (ownLine[i] >= 0 && !this.sameLine(line[i], ownLine[i]))
                byLine.total[ownLine[i]] += weight[i];
            if (compiledLine[i] >= 0)
                byLine.total[compiledLine[i]] += weight[i];
            if (!node[i])
                continue;
            const fn = tree.fn[node[i]];
            self.addWeight(fn, weight[i], before);
            // The collector and the rest of the runtime share code, so the sample says which it was.
            const group = flags[context[i]] & IS_GC ? GC_GROUP
                : timed && groupOf[fn] === GC_GROUP ? RUNTIME_GROUP : groupOf[fn];
            byGroup.addWeight(group, weight[i], before);
        }
    }

    /**
     * @param {number} first  Or -1.
     * @param {number} second
     */
    sameLine(first, second) {
        const {lines} = this.profile;
        return first >= 0 && lines[first].number === lines[second].number && lines[first].file === lines[second].file;
    }

    addNodes() {
        const {tree: {fn, parent, end}, functions} = this.profile;
        const {byNode, total} = this;
        for (const weights of byNode.before ? [byNode.total, byNode.before] : [byNode.total])
            for (let node = fn.length - 1; node > 0; node--)
                weights[parent[node]] += weights[node];
        // Recursion counts once: a call is skipped while the latest counted call of its function is still open.
        const openUntil = new Int32Array(functions.length);
        for (let node = 1; node < fn.length; node = byNode.total[node] ? node + 1 : end[node])
            if (node >= openUntil[fn[node]]) {
                total.add(fn[node], byNode, node);
                openUntil[fn[node]] = end[node];
            }
    }

    /** The nodes at which samples end, and the amount of each. */
    leaves() {
        const {samples: {node, weight, context}, tree, diff} = this.profile;
        const own = new Amounts(tree.fn.length, diff);
        const nodes = [];
        for (let i = this.first; i < this.end; i++)
            if (node[i] > 0 && weight[i] && this.contexts[context[i]] === IS_SHOWN) {
                if (!own.total[node[i]])
                    nodes.push(node[i]);
                own.addWeight(node[i], weight[i], this.isBefore(i));
            }
        return {nodes: Int32Array.from(nodes).sort(), own};
    }

    /**
     * The amount of each value of a facet, and the part of it that is inferred.
     * @param {import("./payload.js").Facet} facet
     */
    byValue({values, byContext, inferredFlag}) {
        const {diff, flags} = this.profile;
        const [all, inferred] = [0, 1].map(() => new Amounts(values.length, diff));
        for (let context = 0; values.length && context < flags.length; context++)
            if (byContext[context] >= 0) {
                all.add(byContext[context], this.byContext, context);
                if (flags[context] & inferredFlag)
                    inferred.add(byContext[context], this.byContext, context);
            }
        return {all, inferred};
    }

    /**
     * Who calls a function, and whom it calls. A sample counts once for the caller of the outermost call and once for
     * the callee of the innermost, so the callers add up to the total, and the callees to the total less self.
     * @param {number} wanted
     */
    neighbours(wanted) {
        const {tree: {fn, parent, end}, functions, diff} = this.profile;
        const {byNode} = this;
        const [callers, callees] = [0, 1].map(() => new Amounts(functions.length, diff));
        /** @type {{node: number, child: number}[]} The calls that are open, each with the callee being looked at. */
        const open = [];
        for (let node = fn.indexOf(wanted); node > 0; node = fn.indexOf(wanted, node + 1)) {
            if (!byNode.total[node])
                continue;
            while (open.length && end[open[open.length - 1].node] <= node)
                open.pop();
            const outer = open[open.length - 1];
            if (outer) {
                while (end[outer.child] <= node)
                    outer.child = end[outer.child];
                callees.addWeight(fn[outer.child], -byNode.total[node], false);
                if (callees.before && byNode.before)
                    callees.before[fn[outer.child]] -= byNode.before[node];
            } else if (parent[node]) {
                callers.add(fn[parent[node]], byNode, node);
            }
            for (let child = node + 1; child < end[node]; child = end[child])
                callees.add(fn[child], byNode, child);
            open.push({node, child: node + 1});
        }
        return {callers, callees};
    }
}
