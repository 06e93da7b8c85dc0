// The boxes of a flame graph or a call tree. A profile has millions of nodes and a screen has room for thousands of
// boxes, so a box finds its children only when they are asked for.

/** @typedef {import("./calls.js").Calls} Calls */

const STEP_LETTERS = 4;
/** A chain of calls hands on at least this much of its weight, and is folded if it is at least this long. */
const [CHAIN_SHARE, SHORTEST_CHAIN] = [0.98, 3];

/**
 * One step of a path, as the address has it. It goes by the name, so it holds for other samples of the same program.
 * @param {string} name
 */
function stepCode(name) {
    let hash = 0x811c9dc5;
    for (let i = 0; i < name.length; i++)
        hash = Math.imul(hash ^ name.charCodeAt(i), 0x1000193);
    return ((hash >>> 0) % 36 ** STEP_LETTERS).toString(36).padStart(STEP_LETTERS, "0");
}

/** @param {string} path */
function stepsOf(path) {
    return path.match(new RegExp(`.{${STEP_LETTERS}}`, "g")) ?? [];
}

/**
 * @param {string} path
 * @param {string} name
 */
export function pathWithout(path, name) {
    return stepsOf(path).filter(step => step !== stepCode(name)).join("");
}

export class Box {
    /**
     * @param {Calls} calls
     * @param {Box | null} parent
     * @param {number} fn  -1 at the root.
     * @param {number} node  -1 if it is inverted, and so stands for many.
     */
    constructor(calls, parent, fn, node) {
        this.calls = calls;
        this.parent = parent;
        this.fn = fn;
        this.node = node;
        /** The weight to its left. */
        this.start = 0;
        this.total = node < 0 ? 0 : calls.byNode.total[node];
        this.before = node < 0 ? 0 : calls.byNode.before?.[node] ?? 0;
        /** @type {{own: import("./calls.js").Amounts, leaves: number[], callers: number[]} | null} If inverted. */
        this.pending = null;
        /** @type {Box[] | null} */
        this.found = null;
    }

    /**
     * @param {Calls} calls
     * @param {boolean} inverted
     */
    static root(calls, inverted) {
        const root = new Box(calls, null, -1, 0);
        if (inverted) {
            const {nodes, own} = calls.leaves();
            const leaves = Array.from(nodes);
            root.node = -1;
            root.pending = {own, leaves, callers: leaves};
        }
        return root;
    }

    /** @returns {import("./payload.js").Func | undefined} */
    get func() {
        return this.calls.profile.functions[this.fn];
    }

    findCallees() {
        const {profile: {tree: {fn, end}}, byNode} = this.calls;
        const callees = [];
        for (let child = this.node + 1; child < end[this.node]; child = end[child])
            if (byNode.total[child])
                callees.push(new Box(this.calls, this, fn[child], child));
        return callees;
    }

    /** @param {NonNullable<Box["pending"]>} pending */
    findCallers({own, leaves, callers}) {
        const {fn, parent} = this.calls.profile.tree;
        /** @type {Map<number, Box>} */
        const byFunction = new Map();
        /** @type {Box | undefined} */
        let box;
        for (let i = 0; i < leaves.length; i++) {
            const node = callers[i];
            if (!node)
                continue;
            if (box?.fn !== fn[node])
                box = byFunction.get(fn[node]);
            if (!box)
                byFunction.set(fn[node], box = new Box(this.calls, this, fn[node], -1));
            box.total += own.total[leaves[i]];
            box.before += own.before ? own.before[leaves[i]] : 0;
            box.pending ??= {own, leaves: [], callers: []};
            box.pending.leaves.push(leaves[i]);
            box.pending.callers.push(parent[node]);
        }
        this.pending = null;
        return [...byFunction.values()];
    }

    /**
     * Heaviest first.
     * @returns {Box[]}
     */
    get children() {
        if (this.found)
            return this.found;
        this.found = this.pending ? this.findCallers(this.pending) : this.findCallees();
        if (this.found.length > 1)
            this.found.sort((a, b) => b.total - a.total || a.fn - b.fn);
        let start = this.start;
        for (const child of this.found) {
            child.start = start;
            start += child.total;
        }
        return this.found;
    }

    /** From the root to this box. */
    lineage() {
        const boxes = [];
        for (let box = /** @type {Box | null} */ (this); box; box = box.parent)
            boxes.push(box);
        return boxes.reverse();
    }

    get path() {
        return this.lineage().map(box => box.func ? stepCode(box.func.name) : "").join("");
    }

    /**
     * Goes down for as long as there is a child that fits the next step.
     * @template Step
     * @param {Step[]} steps
     * @param {(box: Box, step: Step) => boolean} fits
     */
    descend(steps, fits) {
        /** @type {Box} */
        let found = this;
        for (const step of steps) {
            const child = found.children.find(box => fits(box, step));
            if (!child)
                break;
            found = child;
        }
        return found;
    }

    /** @param {string} path */
    follow(path) {
        return this.descend(stepsOf(path), (box, step) => stepCode(box.func?.name ?? "") === step);
    }

    /**
     * From the root: the box of a node. If inverted, that on its heaviest stack.
     * @param {number} node
     */
    boxOf(node) {
        const {fn, parent} = this.calls.profile.tree;
        const steps = [];
        if (this.node < 0)
            for (let box = new Box(this.calls, null, fn[node], node); box; box = box.children[0])
                steps.push(box.fn);
        else
            for (let above = node; above; above = parent[above])
                steps.push(fn[above]);
        return this.descend(steps.reverse(), (box, step) => box.fn === step);
    }

    /**
     * The calls from this one on that only hand their work down, if they are enough to fold; and the box after them.
     * @param {(box: Box) => boolean} standsOut
     */
    chain(standsOut) {
        let length = 0;
        /** @type {Box} */
        let after = this;
        for (; !standsOut(after) && after.children[0]?.total >= CHAIN_SHARE * this.total; length++)
            after = after.children[0];
        return length >= SHORTEST_CHAIN ? {length, after} : null;
    }
}

/**
 * Which boxes are never folded into a chain: what is not library code, and what the user has asked for.
 * @param {Uint8Array | undefined} matches
 * @param {Set<Box>} opened
 * @returns {(box: Box) => boolean}
 */
export function standingOut(matches, opened) {
    return box => {
        const {func} = box;
        const group = func && box.calls.profile.groups[func.group];
        return !func?.code || func.gap || !!group?.own || !!group?.plugin || !!matches?.[box.fn] || opened.has(box);
    };
}
