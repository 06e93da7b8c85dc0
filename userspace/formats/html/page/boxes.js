// The boxes of a flame graph. A profile has millions of nodes and a screen has room for thousands of boxes, so a box
// finds its children only when it is wide enough to draw.

/** @typedef {import("./calls.js").Calls} Calls */

export class Box {
    /**
     * @param {Calls} calls
     * @param {boolean} inverted
     * @param {Box | null} parent
     * @param {number} fn  -1 at the root.
     */
    constructor(calls, inverted, parent, fn) {
        this.calls = calls;
        this.inverted = inverted;
        this.parent = parent;
        this.fn = fn;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        /** The weight to its left. */
        this.start = 0;
        this.total = 0;
        this.before = 0;
        /** @type {number[]} The nodes that it merges. */
        this.nodes = [];
        /** @type {number[]} When inverted, the sample that led to each node. */
        this.samples = [];
        /** @type {Box[] | null} */
        this.found = null;
    }

    /**
     * @param {Calls} calls
     * @param {boolean} inverted
     */
    static root(calls, inverted) {
        return Object.assign(new Box(calls, inverted, null, -1), calls.byNode.at(0));
    }

    /**
     * Visits what lies one row further from the root, with the index of its weight.
     * @param {(node: number, index: number) => void} visit
     */
    forNext(visit) {
        const {profile: {tree, samples}, byNode, chosen, roots} = this.calls;
        if (!this.parent && this.inverted)
            chosen.forEach(sample => visit(samples.node[sample], sample));
        else if (!this.parent)
            roots.forEach(node => visit(node, node));
        else if (this.inverted)
            this.nodes.forEach((node, i) => tree.parent[node] && visit(tree.parent[node], this.samples[i]));
        else
            for (const node of this.nodes)
                for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child])
                    if (byNode.total[child])
                        visit(child, child);
    }

    /**
     * Heaviest first.
     * @returns {Box[]}
     */
    get children() {
        if (this.found)
            return this.found;
        const {calls, inverted} = this;
        const weights = inverted ? calls.bySample : calls.byNode;
        /** @type {Map<number, Box>} */
        const byFunction = new Map();
        this.forNext((node, index) => {
            const fn = calls.profile.tree.fn[node];
            let child = byFunction.get(fn);
            if (!child)
                byFunction.set(fn, child = new Box(calls, inverted, this, fn));
            child.total += weights.total[index];
            child.before += weights.before ? weights.before[index] : 0;
            child.nodes.push(node);
            if (inverted)
                child.samples.push(index);
        });
        this.nodes = this.samples = [];
        this.found = [...byFunction.values()].sort((a, b) => b.total - a.total || a.fn - b.fn);
        let start = this.start;
        for (const child of this.found) {
            child.start = start;
            start += child.total;
        }
        return this.found;
    }

    /**
     * The box in this tree that is reached by the same calls as `other` in its own, or the nearest above it.
     * @param {Box} other
     */
    counterpart(other) {
        const path = [];
        for (let box = other; box.parent; box = box.parent)
            path.push(box.fn);
        /** @type {Box} */
        let found = this;
        for (const fn of path.reverse()) {
            const child = found.children.find(box => box.fn === fn);
            if (!child)
                break;
            found = child;
        }
        return found;
    }
}
