// Another call tree for the same samples: focused, grouped, merged by module, with frames hidden or recursion folded.
import {percent} from "./format.js";
import {GC_GROUP, RUNTIME_GROUP, STRUCTURE_GROUP} from "./payload.js";

/**
 * @typedef {import("./payload.js").Profile} Profile
 * @typedef {import("./payload.js").Func} Func
 *
 * @typedef {object} Shape
 * @property {Uint8Array | null} focus  Only the stacks through these functions, from the outermost on.
 * @property {import("./payload.js").Facet | undefined} group  Its values become the top row.
 * @property {string} merge  "module", "package" or "".
 * @property {boolean} foldRecursion
 * @property {string[]} hidden
 */

const [SKIPPED, OUTSIDE] = [-1, -1];

/** A tree that grows by calls. Its nodes are numbered as they are made, until `finish`. */
class TreeBuilder {
    /** @param {boolean} foldRecursion */
    constructor(foldRecursion) {
        this.foldRecursion = foldRecursion;
        this.fn = [-1];
        this.parent = [0];
        /** Most nodes make one call, which needs no look-up. */
        this.firstCall = [0];
        /** @type {(Map<number, number> | undefined)[]} Where each of its other calls leads. */
        this.laterCalls = [undefined];
    }

    /**
     * @param {number} from
     * @param {number} fn
     */
    call(from, fn) {
        if (this.fn[from] === fn)
            return from;
        const first = this.firstCall[from];
        const known = this.fn[first] === fn ? first : this.laterCalls[from]?.get(fn);
        if (known)
            return known;
        let node = this.foldRecursion ? from : 0;
        while (node && this.fn[node] !== fn)
            node = this.parent[node];
        if (!node) {
            node = this.fn.push(fn) - 1;
            this.parent.push(from);
            this.firstCall.push(0);
            this.laterCalls.push(undefined);
        }
        if (first)
            (this.laterCalls[from] ??= new Map()).set(fn, node);
        else
            this.firstCall[from] = node;
        return node;
    }

    /** The tree, depth first, and each node's number in it. */
    finish() {
        const count = this.fn.length;
        const [fn, parent, end, size, numbers, free] = [0, 1, 2, 3, 4, 5].map(() => new Int32Array(count));
        for (let node = count - 1; node > 0; node--)
            size[this.parent[node]] += ++size[node];
        [fn[0], end[0], free[0]] = [-1, count, 1];
        for (let node = 1; node < count; node++) {
            const above = this.parent[node];
            const number = numbers[node] = free[above];
            end[number] = free[above] += size[node];
            free[node] = number + 1;
            fn[number] = this.fn[node];
            parent[number] = numbers[above];
        }
        return {tree: {fn, parent, end}, numbers};
    }
}

/**
 * @param {string} name
 * @param {number} group
 * @returns {Func}
 */
function madeUpFunction(name, group) {
    return {name, short: name, module: "", package: "", group, shade: 0, source: "", remark: "", guess: false,
        gap: false, code: false, marker: true};
}

/**
 * What each function is shown as, or SKIPPED. Modules or packages are added to `functions`.
 * @param {Profile} profile
 * @param {Shape} shape
 * @param {Func[]} functions
 */
function shownFunctions(profile, {merge, hidden}, functions) {
    /** @type {Map<string, number>} */
    const merged = new Map();
    return profile.functions.map((func, fn) => {
        if (!merge || func.marker || hidden.includes(func.name))
            return hidden.includes(func.name) ? SKIPPED : fn;
        const group = func.group === GC_GROUP ? RUNTIME_GROUP : func.group;
        const name = (merge === "module" && func.module) || func.package || profile.groups[group].name;
        if (!merged.has(name))
            merged.set(name, functions.push({...madeUpFunction(name, group), shade: merge === "module" ? func.shade : 0,
                package: func.package, guess: name.startsWith("~"), code: true, marker: false}) - 1);
        return hidden.includes(name) ? SKIPPED : merged.get(name) ?? fn;
    });
}

/**
 * The event's samples, apart for each value of the facet; those without a value come first.
 * @param {Profile} profile
 * @param {import("./payload.js").EventKind} event
 * @param {import("./payload.js").Facet | undefined} facet
 */
function samplesByValue({samples}, event, facet) {
    /** @type {number[][]} */
    const lists = [[], ...facet?.values.map(() => []) ?? []];
    for (let i = event.first; i < event.end; i++)
        lists[facet ? facet.byContext[samples.context[i]] + 1 : 0].push(i);
    return lists;
}

/**
 * The box above the samples of one value of a facet. It is marked as a guess if it is mostly inferred.
 * @param {Profile} profile
 * @param {import("./payload.js").Facet} facet
 * @param {string} value
 * @param {number[]} samples
 * @returns {Func}
 */
function groupHead({flags, samples: {weight, context}}, facet, value, samples) {
    let [all, inferred] = [0, 0];
    for (const i of samples) {
        all += weight[i];
        inferred += flags[context[i]] & facet.inferredFlag ? weight[i] : 0;
    }
    const guess = inferred > all / 2;
    const name = guess ? value.replace(/^~?/, "~") : value;
    return {...madeUpFunction(name, STRUCTURE_GROUP), value, guess,
        short: name.replace(/^(~?)([A-Z][\w']*\.)+(?=[a-z_])(?!l?hs\b)/, "$1"),
        remark: inferred ? `Over the whole recording, ${percent(inferred, all)} of this is inferred.` : ""};
}

/**
 * Only the samples of `event` have a place in the result. Functions keep their numbers.
 * @param {Profile} profile
 * @param {import("./payload.js").EventKind} event
 * @param {Shape} shape
 * @returns {Profile}
 */
export function reshape(profile, event, shape) {
    const {focus, group} = shape;
    if (!focus && !group && !shape.merge && !shape.foldRecursion && !shape.hidden.length)
        return profile;
    const {fn, parent} = profile.tree;
    const functions = [...profile.functions];
    const shown = shownFunctions(profile, shape, functions);
    const builder = new TreeBuilder(shape.foldRecursion);
    const node = new Int32Array(profile.samples.node.length).fill(OUTSIDE);
    // Where each of the old nodes went, and in which round that was worked out.
    const [moved, round] = [0, 1].map(() => new Int32Array(fn.length));
    /** @type {number[]} */
    const path = [];
    samplesByValue(profile, event, group).forEach((samples, index) => {
        if (!samples.length)
            return;
        const name = group?.values[index - 1]?.name ?? (group?.build ? "[unknown]" : "[none]");
        const top = group ? builder.call(0, functions.push(groupHead(profile, group, name, samples)) - 1) : 0;
        [moved[0], round[0]] = [focus ? OUTSIDE : top, index + 1];
        for (const sample of samples) {
            let old = profile.samples.node[sample];
            for (; round[old] !== index + 1; old = parent[old])
                path.push(old);
            let place = moved[old];
            for (let next = path.pop(); next; next = path.pop()) {
                if (place === OUTSIDE && focus?.[fn[next]])
                    place = top;
                if (place !== OUTSIDE && shown[fn[next]] !== SKIPPED)
                    place = builder.call(place, shown[fn[next]]);
                moved[next] = place;
                round[next] = index + 1;
            }
            node[sample] = place;
        }
    });
    const {tree, numbers} = builder.finish();
    return {...profile, functions, tree,
        samples: {...profile.samples, node: node.map(place => place === OUTSIDE ? OUTSIDE : numbers[place])}};
}
