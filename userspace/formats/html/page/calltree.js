// The call tree: the flame graph's boxes as rows that open. It starts open along the heavy paths.
import {standingOut} from "./boxes.js";
import {gauge} from "./columns.js";
import {button, element, part} from "./dom.js";
import {counted} from "./format.js";
import {chainText, functionName} from "./names.js";

/** @typedef {import("./boxes.js").Box} Box */

const OPEN_SHARE = 0.15;
const [MOST_LEVELS_OPEN, CHILDREN_LISTED, INDENT] = [40, 12, 12];

export class CallTree {
    /** @param {import("./flame.js").BoxActions} actions */
    constructor(actions) {
        this.actions = actions;
        /** @type {import("./flame.js").Scene | null} */
        this.scene = null;
        /** @type {Map<Box, boolean>} What the user has opened or closed. */
        this.isOpen = new Map();
        /** @type {Set<Box>} Those of the chains that the user has opened. */
        this.unfolded = new Set();
        /** @type {Set<Box>} Those that list all their children. */
        this.listedWhole = new Set();
        /** @type {Map<Box, HTMLElement>} */
        this.rows = new Map();
        this.holder = part("tree");
        this.holder.addEventListener("keydown", event => {
            if (event.target === this.holder && event.key === "ArrowDown")
                this.holder.querySelector("tbody")?.rows[0].focus();
        });
    }

    /** @param {import("./flame.js").Scene} scene */
    show(scene) {
        if (scene.zoomed !== this.scene?.zoomed)
            [this.isOpen, this.unfolded, this.listedWhole].forEach(remembered => remembered.clear());
        this.scene = scene;
        this.render();
    }

    /** @param {Box} [picked] */
    render(picked) {
        if (!this.scene)
            return;
        const head = element("tr", "", element("th", "number", "Total"), element("th", "number", "Self"),
            element("th", "", "Function"));
        const body = element("tbody", "");
        this.rows.clear();
        this.addRows(body, this.scene, this.scene.zoomed, 0);
        this.holder.replaceChildren(element("table", "", element("thead", "", head), body));
        if (picked)
            this.rows.get(picked)?.focus();
    }

    /**
     * @param {HTMLElement} body
     * @param {import("./flame.js").Scene} scene
     * @param {Box} box
     * @param {number} level
     */
    addRows(body, scene, box, level) {
        const {zoomed, matches, foldChains} = scene;
        const leadsToMatch = !!matches && matches.beneath(box.node) > OPEN_SHARE * matches.amount.total;
        const open = this.isOpen.get(box)
            ?? (level < MOST_LEVELS_OPEN && (leadsToMatch || box.total >= OPEN_SHARE * zoomed.total));
        body.append(this.boxRow(box, level, open));
        if (!open)
            return;
        const listed = this.listedWhole.has(box) ? box.children : box.children.slice(0, CHILDREN_LISTED);
        for (const child of listed) {
            const chain = foldChains ? child.chain(standingOut(matches?.functions, this.unfolded)) : null;
            if (chain)
                body.append(this.moreRow(chainText(child, chain), level + 1, child, child, () => {
                    for (let inner = child; inner !== chain.after; inner = inner.children[0])
                        this.isOpen.set(inner, !!this.unfolded.add(inner));
                }));
            this.addRows(body, scene, chain?.after ?? child, level + (chain ? 2 : 1));
        }
        if (listed.length < box.children.length)
            body.append(this.moreRow(counted(box.children.length - listed.length, "lighter call"), level + 1, null,
                box.children[listed.length], () => this.listedWhole.add(box)));
    }

    /**
     * @param {(Node | string)[]} amounts
     * @param {number} level
     * @param {(Node | string)[]} contents
     */
    row(amounts, level, ...contents) {
        const call = element("div", "call", ...contents);
        call.style.paddingLeft = `${level * INDENT}px`;
        const made = element("tr", "", ...amounts.map(cell => element("td", "number", cell)), element("td", "", call));
        made.tabIndex = -1;
        made.addEventListener("keydown", event => {
            const next = {ArrowDown: made.nextElementSibling, ArrowUp: made.previousElementSibling}[event.key];
            if (next instanceof HTMLElement) {
                next.focus();
                event.preventDefault();
            }
        });
        return made;
    }

    /**
     * @param {string} text
     * @param {number} level
     * @param {Box | null} amount
     * @param {Box} first  Of what it stands for.
     * @param {() => void} reveal
     */
    moreRow(text, level, amount, first, reveal) {
        const made = this.row([amount ? gauge(amount.calls, amount) : "", ""], level, element("span", "twisty"),
            element("span", "name quiet", text));
        const act = () => {
            reveal();
            this.render(first);
        };
        made.addEventListener("click", act);
        made.addEventListener("keydown", ({key}) => (key === "Enter" || key === "ArrowRight") && act());
        return made;
    }

    /**
     * @param {Box} box
     * @param {number} level
     * @param {boolean} open
     */
    boxRow(box, level, open) {
        const {calls, children, func} = box;
        const self = children.reduce((/** @type {import("./calls.js").Amount} */ left, child) =>
            ({total: left.total - child.total, before: left.before - child.before}), box);
        /** @param {boolean} wanted */
        const setOpen = wanted => {
            this.isOpen.set(box, wanted);
            this.render(box);
        };
        const twisty = children.length ? button("twisty", () => setOpen(!open), open ? "▾" : "▸")
            : element("span", "twisty");
        const made = this.row([gauge(calls, box), self.total > 1e-6 ? gauge(calls, self) : ""], level, twisty,
            func ? functionName(calls.profile, box.fn) : "all", element("bdi", "quiet place", func?.source ?? ""));
        if (children.length)
            made.setAttribute("aria-expanded", String(open));
        made.classList.toggle("matched", !!this.scene?.matches?.functions[box.fn]);
        made.addEventListener("focus", () => this.actions.select(box));
        made.addEventListener("dblclick", ({target}) => target !== twisty && this.actions.zoom(box));
        made.addEventListener("keydown", event => {
            if (event.key === "Enter" && event.target === made)
                this.actions.zoom(box);
            else if (event.key === "ArrowRight" || event.key === "ArrowLeft")
                setOpen(event.key === "ArrowRight");
            else
                return;
            event.preventDefault();
        });
        this.rows.set(box, made);
        return made;
    }
}
