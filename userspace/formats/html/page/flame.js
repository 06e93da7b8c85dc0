// The flame graph: root at the top, on a canvas that draws only the rows in sight.
import {changeColour, colourOf} from "./colours.js";
import {byId, cssValue, element, freshCanvas, part} from "./dom.js";
import {inFull} from "./format.js";
import {functionFacts, functionName} from "./names.js";
import {judgePath, verdictText} from "./significance.js";

/** @typedef {import("./boxes.js").Box} Box */

const ROW = 19;
const THINNEST = 0.6;
const CALLERS_IN_SIGHT = 3;

export class Flame {
    /**
     * @param {Box} root
     * @param {(fn: number) => void} onSelect
     */
    constructor(root, onSelect) {
        this.root = root;
        this.zoomed = root;
        this.selected = root;
        this.onSelect = onSelect;
        /** @type {Uint8Array | null} The functions that stand out. */
        this.matches = null;
        /** @type {Box[][]} */
        this.rows = [];
        this.width = 0;
        this.scroller = part("flame");
        this.canvas = byId("flame-canvas", HTMLCanvasElement);
        this.scroller.addEventListener("scroll", () => this.draw());
        this.scroller.addEventListener("keydown", event => this.onKey(event));
        this.canvas.addEventListener("mousemove", event => this.showTooltip(event));
        this.canvas.addEventListener("mouseleave", () => part("tooltip").hidden = true);
        this.canvas.addEventListener("click", event => this.onClick(event));
        new ResizeObserver(() => this.layOut()).observe(this.scroller);
    }

    /**
     * @param {Box} root
     * @param {boolean} keepPlace
     */
    show(root, keepPlace) {
        this.zoomed = keepPlace ? root.counterpart(this.zoomed) : root;
        this.selected = keepPlace ? root.counterpart(this.selected) : root;
        this.root = root;
        this.layOut();
        if (!keepPlace)
            this.scroller.scrollTop = 0;
    }

    layOut() {
        this.width = this.scroller.clientWidth;
        part("reset-zoom").hidden = this.zoomed === this.root || !this.width;
        if (!this.width)
            return;
        const least = THINNEST * this.zoomed.total / this.width;
        this.rows = [];
        for (let box = this.zoomed.parent; box; box = box.parent)
            this.rows[box.depth] = [box];
        for (let row = [this.zoomed]; row.length; row = row.flatMap(box => box.children.filter(c => c.total >= least)))
            this.rows.push(row);
        // There is always room to scroll the zoomed box to the top.
        const zoomedTop = Math.max(0, this.zoomed.depth - CALLERS_IN_SIGHT) * ROW;
        const height = Math.max((this.rows.length + 1) * ROW, zoomedTop + this.scroller.clientHeight);
        part("flame-extent").style.height = `${height}px`;
        this.draw();
    }

    /**
     * The left edge and width of a span of weight, cut to the canvas.
     * @param {{start: number, total: number}} span
     */
    place({start, total}) {
        const scale = this.width / (this.zoomed.total || 1);
        const left = Math.max(0, (start - this.zoomed.start) * scale);
        return [left, Math.min(this.width, (start + total - this.zoomed.start) * scale) - left];
    }

    draw() {
        const {scrollTop, clientHeight} = this.scroller;
        const context = freshCanvas(this.canvas, this.width, clientHeight);
        this.canvas.style.height = `${clientHeight}px`;
        const style = {ink: cssValue("--ink"), rest: cssValue("--rest"), match: cssValue("--match"),
            warning: cssValue("--warning"), font: `12px ${cssValue("--font")}`};
        const first = Math.max(0, Math.floor(scrollTop / ROW) - 1);
        for (const row of this.rows.slice(first, first + Math.ceil(clientHeight / ROW) + 2))
            for (const box of row)
                this.drawBox(context, style, box, box.depth * ROW - scrollTop);
        if (this.selected.parent) {
            const [left, width] = this.place(this.selected);
            context.globalAlpha = 1;
            context.lineWidth = 2;
            context.strokeStyle = style.ink;
            context.strokeRect(left + 1, this.selected.depth * ROW - scrollTop + 1, Math.max(1, width - 3), ROW - 3);
        }
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Record<string, string>} style
     * @param {Box} box
     * @param {number} top
     */
    drawBox(context, style, box, top) {
        const {profile} = box.calls;
        const func = profile.functions[box.fn];
        const [left, full] = this.place(box);
        const width = full > 3 ? full - 1 : full;
        const matched = this.matches?.[box.fn];
        context.globalAlpha = matched ? 1 : this.matches ? 0.4 : box.depth < this.zoomed.depth ? 0.55 : 1;
        context.fillStyle = matched ? style.match
            : profile.test ? changeColour(judgePath(profile.test, box, func), box)
            : func ? colourOf(profile.groups[func.group], func.shade) : style.rest;
        context.fillRect(left, top, width, ROW - 1);
        if (width > 5 && (func?.gap || (profile.diff && box.before === box.total))) {
            context.strokeStyle = func?.gap ? style.warning : style.ink;
            context.setLineDash([3, 2]);
            context.strokeRect(left + 0.5, top + 0.5, width - 1, ROW - 2);
            context.setLineDash([]);
        }
        if (width > 24) {
            context.font = func?.guess ? `italic ${style.font}` : style.font;
            context.fillStyle = style.ink;
            const names = func ? [func.name, func.short] : [box.total ? "all" : "No samples match this choice."];
            context.fillText(fitText(context, names, width - 8), left + 4, top + ROW / 2);
        }
        if (box.depth >= this.zoomed.depth)
            this.drawThinChildren(context, style.rest, box, top + ROW);
    }

    /**
     * One grey strip for the children that are too thin to draw, so that they do not pass for the box's own time.
     * @param {CanvasRenderingContext2D} context
     * @param {string} colour
     * @param {Box} box
     * @param {number} top
     */
    drawThinChildren(context, colour, box, top) {
        const least = THINNEST * this.zoomed.total / this.width;
        const first = box.children.find(child => child.total < least);
        if (!first)
            return;
        const last = box.children[box.children.length - 1];
        const [left, width] = this.place({start: first.start, total: last.start + last.total - first.start});
        context.fillStyle = colour;
        context.fillRect(left, top, width, ROW / 3);
    }

    /** @param {MouseEvent} event */
    boxAt({offsetX, offsetY}) {
        return this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW)]?.find(box => {
            const [left, width] = this.place(box);
            return offsetX >= left && offsetX < left + width;
        });
    }

    /** @param {MouseEvent} event */
    showTooltip(event) {
        const box = this.boxAt(event);
        const tooltip = part("tooltip");
        tooltip.hidden = !box;
        this.canvas.style.cursor = box ? "pointer" : "";
        if (!box)
            return;
        const {profile} = box.calls;
        const verdict = profile.test && judgePath(profile.test, box, profile.functions[box.fn]);
        tooltip.replaceChildren(box.parent ? functionName(profile, box.fn) : "all",
            element("div", "amount", inFull(box.calls, box)),
            ...verdict ? [element("div", "verdict", verdictText(verdict))] : [],
            ...box.parent ? functionFacts(profile, box.fn) : []);
        const below = event.clientY + 18 + tooltip.offsetHeight < innerHeight;
        tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8))}px`;
        tooltip.style.top = `${below ? event.clientY + 18 : event.clientY - tooltip.offsetHeight - 8}px`;
    }

    /** @param {MouseEvent} event */
    onClick(event) {
        const box = this.boxAt(event);
        if (!box)
            return;
        part("tooltip").hidden = true;
        this.select(box);
        this.zoom(box);
    }

    /** @param {Box} box */
    zoom(box) {
        this.zoomed = box;
        this.layOut();
        this.scroller.scrollTop = Math.max(0, box.depth - CALLERS_IN_SIGHT) * ROW;
    }

    /** @param {Box} box */
    select(box) {
        this.selected = box;
        const top = box.depth * ROW;
        const {scrollTop, clientHeight} = this.scroller;
        this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + 2 * ROW - clientHeight));
        this.draw();
        this.onSelect(box.fn);
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const current = this.rows[this.selected.depth]?.includes(this.selected) ? this.selected : this.zoomed;
        const row = this.rows[current.depth];
        /** @type {Record<string, Box | null | undefined>} */
        const moves = {
            ArrowUp: current.parent,
            ArrowDown: this.rows[current.depth + 1]?.find(box => box.parent === current),
            ArrowLeft: row[row.indexOf(current) - 1],
            ArrowRight: row[row.indexOf(current) + 1],
        };
        if (event.altKey || event.ctrlKey || event.metaKey)
            return;
        if (event.key in moves)
            this.select(moves[event.key] ?? current);
        else if (event.key === "Enter")
            this.zoom(current);
        else
            return;
        event.preventDefault();
    }
}

/**
 * The first of the names that fits, or else as much of the last as does.
 * @param {CanvasRenderingContext2D} context
 * @param {string[]} names
 * @param {number} room
 */
function fitText(context, names, room) {
    const whole = names.find(name => context.measureText(name).width <= room);
    if (whole !== undefined)
        return whole;
    const letters = [...names[names.length - 1]];
    for (let count = Math.floor(letters.length * room / context.measureText(letters.join("")).width); count; count--) {
        const cut = `${letters.slice(0, count).join("")}…`;
        if (context.measureText(cut).width <= room)
            return cut;
    }
    return "";
}
