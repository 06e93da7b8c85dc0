// Sets of functions, by a search or by a name, and where in the call tree they are.
import {firstFrom} from "./calls.js";

/** @typedef {import("./payload.js").Profile} Profile */

/**
 * Plain text, as Haskell's operators are full of what patterns treat specially, unless it is written /like this/.
 * A capital letter makes the case count. Null for a malformed pattern.
 * @param {string} query
 */
export function searchPattern(query) {
    const pattern = /^\/(.+)\/$/.exec(query)?.[1] ?? query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    try {
        return new RegExp(pattern, query === query.toLowerCase() ? "i" : "");
    } catch {
        return null;
    }
}

/**
 * The top-level name of an owner, from that of a frame.
 * @param {string} name
 */
export function plainName(name) {
    return name.replace(/^\[for (.*)\]$/s, "$1").replace(/^~/, "");
}

/**
 * Which functions a description stands for.
 * @param {Profile} profile
 * @param {string} description  "function:NAME"; "owner:NAME", which adds its local bindings; "package:NAME", as the
 *     legend has it; "part:NAME", a merged module or package; or "search:QUERY".
 */
export function functionsOf({functions, groups}, description) {
    const [kind, name] = splitAtColon(description);
    const pattern = kind === "search" ? searchPattern(name) : null;
    const inGroup = groups.map(group => pattern ? pattern.test(group.name) : group.name === name);
    const [owner, forOwner] = [plainName(name), `[for ${name}]`];
    /** @type {Map<string, (func: import("./payload.js").Func) => boolean>} */
    const rules = new Map();
    rules.set("function", func => func.name === name || func.name === forOwner);
    rules.set("owner", func => `${plainName(func.name)}.`.startsWith(`${owner}.`));
    rules.set("package", func => inGroup[func.group]);
    rules.set("part", func => func.module === name || func.package === name || inGroup[func.group]);
    // The other groups are kinds of code, such as "runtime", which nobody means by "run".
    rules.set("search", func => !!pattern && (pattern.test(func.name) || (!!func.package && inGroup[func.group])));
    const wanted = rules.get(kind) ?? (() => false);
    return Uint8Array.from(functions, func => Number(wanted(func)));
}

/** @param {string} text */
export function splitAtColon(text) {
    const colon = text.indexOf(":");
    return [text.slice(0, Math.max(0, colon)), text.slice(colon + 1)];
}

/**
 * @param {Int32Array} bits
 * @param {number} from
 * @param {number} to  The first that is not set.
 */
function setBits(bits, from, to) {
    for (let word = from >> 5; word << 5 < to; word++)
        bits[word] |= (word === from >> 5 ? -1 << from : -1) & (word === to >> 5 ? ~(-1 << to) : -1);
}

export class Matches {
    /**
     * @param {import("./calls.js").Calls} calls
     * @param {Uint8Array} functions
     */
    constructor(calls, functions) {
        const {fn, end} = calls.profile.tree;
        const {total, before} = calls.byNode;
        this.calls = calls;
        this.functions = functions;
        /** A bit for each node that matches, or is called from one that does. Bytes would not fit the cache. */
        const under = this.under = new Int32Array((fn.length >> 5) + 1);
        /** @type {number[]} The outermost matches that have samples. */
        const places = this.places = [];
        /** The weight of all places before each. */
        const sums = this.sums = [0];
        let [sum, sumBefore] = [0, 0];
        for (let node = 1; node < fn.length; node++) {
            if (!functions[fn[node]])
                continue;
            if (total[node]) {
                places.push(node);
                sums.push(sum += total[node]);
                sumBefore += before ? before[node] : 0;
            }
            setBits(under, node, end[node]);
            node = end[node] - 1;
        }
        this.amount = {total: sum, before: sumBefore};
        /** @type {number[] | null} */
        this.ranked = null;
        /** Which place was gone to last, by rank. */
        this.visited = -1;
    }

    /**
     * The weight of the places beneath a node.
     * @param {number} node
     */
    beneath(node) {
        const {places, sums} = this;
        return sums[firstFrom(places, this.calls.profile.tree.end[node])] - sums[firstFrom(places, node + 1)];
    }

    /**
     * The next place or the one before, heaviest first; or undefined if there are none.
     * @param {number} direction
     */
    step(direction) {
        const {total} = this.calls.byNode;
        const count = this.places.length;
        this.ranked ??= [...this.places].sort((a, b) => total[b] - total[a]);
        this.visited = count ? (Math.max(this.visited, -Number(direction > 0)) + direction + count) % count : -1;
        return this.ranked.at(this.visited);
    }
}
