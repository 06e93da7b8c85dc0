// The flame graph: root at the top, on a canvas that draws only the rows in sight.
import {standingOut} from "./boxes.js";
import {changeColour, colourOf} from "./colours.js";
import {byId, cssValue, element, freshCanvas, part} from "./dom.js";
import {brief, counted, inFull} from "./format.js";
import {MINIMAP_WIDTH, Minimap} from "./minimap.js";
import {chainText, functionFacts, functionName} from "./names.js";
import {judgePath, verdictText} from "./significance.js";
import {hideTooltip, showTooltip} from "./tooltip.js";

/**
 * @typedef {import("./boxes.js").Box} Box
 *
 * @typedef {object} Tile  What is drawn: a box, or a folded chain of them.
 * @property {Box} box  The first, if they are several.
 * @property {{length: number, after: Box} | null} chain
 * @property {Tile | null} above
 * @property {number} row
 *
 * @typedef {object} Scene  What the flame graph and the call tree show.
 * @property {Box} zoomed
 * @property {import("./matches.js").Matches | null} matches
 * @property {boolean} foldChains
 *
 * @typedef {{zoom: (box: Box) => void, select: (box: Box) => void}} BoxActions
 */

const ROW = 20;
const THINNEST = 1.5;
/** In a heap, the chain of holders is the answer. */
const [CALLERS_IN_SIGHT, HOLDERS_IN_SIGHT] = [2, 16];
const ROWS_WORTH_FOLDING = 20;

export class Flame {
    /** @param {BoxActions} actions */
    constructor(actions) {
        this.actions = actions;
        /** @type {Scene | null} */
        this.scene = null;
        /** @type {Box | null} The one that the arrow keys move from. */
        this.cursor = null;
        /** @type {Set<Box>} Those of the chains that the user has opened. */
        this.opened = new Set();
        /** @type {Tile[][]} */
        this.rows = [];
        this.width = 0;
        /** @type {Record<string, string>} */
        this.style = {};
        this.scroller = part("flame");
        this.minimap = new Minimap(this.scroller);
        this.canvas = byId("flame-canvas", HTMLCanvasElement);
        this.scroller.addEventListener("scroll", () => this.draw());
        this.scroller.addEventListener("keydown", event => this.onKey(event));
        this.canvas.addEventListener("mousemove", event => this.describe(event));
        this.canvas.addEventListener("mouseleave", hideTooltip);
        this.canvas.addEventListener("click", event => this.onClick(event));
        this.size = "";
        new ResizeObserver(() => this.size !== this.room() && this.layOut()).observe(part("graph"));
    }

    room() {
        return `${part("graph").clientWidth} ${part("graph").clientHeight}`;
    }

    get zoomedRow() {
        return this.rows.findIndex(([first]) => first.box === this.scene?.zoomed);
    }

    /** @param {Scene} scene */
    show(scene) {
        const last = this.scene;
        if (last?.zoomed.calls !== scene.zoomed.calls)
            this.opened.clear();
        this.scene = scene;
        this.layOut();
        if (last?.zoomed.path !== scene.zoomed.path) {
            this.scroller.scrollTop = 0;
            this.scrollTo(this.zoomedRow, 2);
        }
        if (scene.matches && scene.matches !== last?.matches)
            this.scrollToMatch(scene.matches.functions);
    }

    /** @param {Uint8Array} matches */
    scrollToMatch(matches) {
        /** @type {Tile | null} */
        let widest = null;
        for (const row of this.rows)
            for (const tile of row)
                if (matches[tile.box.fn] && tile.box.total > (widest?.box.total ?? 0))
                    widest = tile;
        if (widest)
            this.scrollTo(widest.row, 4);
    }

    /**
     * @param {number} row
     * @param {number} rowsBelow  That are to be in sight too.
     */
    scrollTo(row, rowsBelow) {
        const {scrollTop, clientHeight} = this.scroller;
        this.scroller.scrollTop = Math.min(row * ROW, Math.max(scrollTop, (row + 1 + rowsBelow) * ROW - clientHeight));
    }

    /**
     * @param {Scene} scene
     * @param {number} least  The weight of the thinnest tile.
     * @param {number} mostRows
     */
    findRows({zoomed, matches, foldChains}, least, mostRows = Infinity) {
        const standsOut = standingOut(matches?.functions, this.opened);
        /** @type {Tile[][]} */
        const rows = [];
        const inSight = zoomed.calls.event.name === "live" ? HOLDERS_IN_SIGHT : CALLERS_IN_SIGHT;
        for (const box of zoomed.lineage().slice(-1 - inSight))
            rows.push([{box, chain: null, above: rows.at(-1)?.[0] ?? null, row: rows.length}]);
        for (let row = rows.length; ; row++) {
            /** @type {Tile[]} */
            const tiles = [];
            for (const above of rows[row - 1])
                for (const box of above.chain ? [above.chain.after] : above.box.children) {
                    if (box.total < least)
                        break;
                    tiles.push({box, chain: foldChains && !above.chain ? box.chain(standsOut) : null, above, row});
                }
            if (!tiles.length || row === mostRows)
                return rows;
            rows.push(tiles);
        }
    }

    layOut() {
        const {clientWidth, clientHeight} = part("graph");
        this.size = this.room();
        if (!this.scene || !clientWidth)
            return;
        const {zoomed, matches} = this.scene;
        const least = THINNEST * zoomed.total / (clientWidth - MINIMAP_WIDTH);
        this.rows = this.findRows({...this.scene, foldChains: false}, least, ROWS_WORTH_FOLDING);
        if (this.rows.length === ROWS_WORTH_FOLDING)
            this.rows = this.findRows(this.scene, least);
        part("flame-extent").style.height = `${Math.max((this.rows.length + 0.5) * ROW, clientHeight)}px`;
        part("minimap").hidden = (this.rows.length + 0.5) * ROW <= clientHeight;
        this.width = this.scroller.clientWidth;
        this.style = Object.fromEntries(["ink", "rest", "match", "warning", "font", "accent", "wash"]
            .map(name => [name, cssValue(`--${name}`)]));
        if (!part("minimap").hidden)
            this.minimap.draw(this.rows, (tile, whole) => {
                const matched = matches?.functions[tile.box.fn];
                if (!matched && tile.box.total * whole < 0.4 * zoomed.total)
                    return null;
                const [left, width] = this.place(tile.box, whole);
                return {left, width: Math.max(width, matched ? 2 : 0),
                    colour: matches && !matched ? this.style.rest : this.colour(tile.box)};
            });
        this.draw();
    }

    /**
     * The left edge and width of a span of weight, cut to the canvas.
     * @param {{start: number, total: number}} span
     */
    place({start, total}, width = this.width) {
        const zoomed = this.scene?.zoomed ?? {start, total};
        const scale = width / (zoomed.total || 1);
        const left = Math.max(0, (start - zoomed.start) * scale);
        return [left, Math.min(width, (start + total - zoomed.start) * scale) - left];
    }

    /** @param {Box} box */
    colour(box) {
        const {func, calls: {profile}} = box;
        return this.scene?.matches?.functions[box.fn] ? this.style.match
            : profile.test ? changeColour(judgePath(profile.test, box, func), box)
            : func ? colourOf(profile.groups[func.group], func.shade) : this.style.rest;
    }

    draw() {
        if (!this.scene)
            return;
        const {scrollTop, clientHeight} = this.scroller;
        const context = freshCanvas(this.canvas, this.width, clientHeight);
        this.canvas.style.height = `${clientHeight}px`;
        const first = Math.max(0, Math.floor(scrollTop / ROW) - 1);
        for (const row of this.rows.slice(first, first + Math.ceil(clientHeight / ROW) + 2))
            for (const tile of row)
                this.drawTile(context, this.scene, tile, tile.row * ROW - scrollTop);
        this.minimap.frameRowsInSight();
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Scene} scene
     * @param {Tile} tile
     * @param {number} top
     */
    drawTile(context, {matches}, tile, top) {
        const {box, chain} = tile, {func} = box, {style} = this;
        const [left, full] = this.place(box);
        const width = full > 3 ? full - 1 : full;
        const isCaller = tile.row < this.zoomedRow;
        const faded = matches ? !matches.functions[box.fn] : isCaller;
        context.globalAlpha = (faded ? 0.45 : 1) * (chain ? 0.35 : 1);
        context.fillStyle = this.colour(box);
        context.fillRect(left, top, width, ROW - 1);
        context.globalAlpha = 1;
        if (!isCaller)
            this.drawRest(context, tile, top + ROW);
        const beneath = matches && box.node >= 0 && !isCaller ? matches.beneath(box.node) : 0;
        if (beneath) {
            context.fillStyle = style.accent;
            context.fillRect(left, top + ROW - 3, Math.min(width, Math.max(2, width * beneath / box.total)), 2);
        }
        const dashed = width > 5 && (func?.gap || (box.calls.profile.diff && box.before === box.total));
        if (dashed || (box === this.cursor && func)) {
            context.strokeStyle = func?.gap ? style.warning : style.ink;
            context.setLineDash(dashed ? [3, 2] : []);
            context.strokeRect(left + 0.5, top + 0.5, width - 1, ROW - 2);
        }
        if (width > 26)
            this.drawLabel(context, tile, left + 5, top + ROW / 2, width - 9, faded || chain ? 0.7 : 1);
    }

    /**
     * The function's own name matters most, then its share, and then its module.
     * @param {CanvasRenderingContext2D} context
     * @param {Tile} tile
     * @param {number} left
     * @param {number} middle
     * @param {number} room
     * @param {number} strength
     */
    drawLabel(context, {box, chain}, left, middle, room, strength) {
        const {func} = box;
        const names = chain ? [chainText(box, chain), `⋯ ${counted(chain.length, "call")}`, "⋯"]
            : func ? [func.name, func.short] : ["all"];
        const share = chain ? "" : `  ${brief(box.calls, box)}`;
        context.font = `${func?.guess && !chain ? "italic " : ""}12px ${this.style.font}`;
        const shareWidth = context.measureText(share).width;
        const roomy = names.find(name => context.measureText(name).width + shareWidth <= room);
        const keepsShare = roomy !== undefined || room > 3.5 * shareWidth;
        // A module, or a path, is told from the others by its end.
        const keepEnd = !chain && !!func && !func.module && /^~?([A-Z]\w*\.)+[A-Z]\w*$/.test(func.name);
        const name = roomy ?? cutText(context, names[names.length - 1], room - (keepsShare ? shareWidth : 0), keepEnd);
        context.fillStyle = this.style.ink;
        context.globalAlpha = strength;
        context.fillText(name, left, middle);
        context.globalAlpha = 0.62 * strength;
        if (keepsShare)
            context.fillText(share, left + context.measureText(name).width, middle);
    }

    /**
     * One grey strip for what lies beneath and is not drawn, so that it does not pass for the box's own time.
     * @param {CanvasRenderingContext2D} context
     * @param {Tile} tile
     * @param {number} top
     */
    drawRest(context, {box, chain}, top) {
        const last = chain ? box : box.children.at(-1);
        if (!last)
            return;
        const start = chain ? box.start + chain.after.total : box.start;
        const [left, width] = this.place({start, total: last.start + last.total - start});
        const drawn = chain ? 0 : box.children.reduce((sum, child) => {
            const [, own] = this.place(child);
            return sum + (own >= THINNEST ? own : 0);
        }, 0);
        context.fillStyle = this.style.rest;
        context.fillRect(left + drawn, top, width - drawn, ROW / 4);
    }

    /** @param {MouseEvent} event */
    tileAt({offsetX, offsetY}) {
        return this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW)]?.find(({box}) => {
            const [left, width] = this.place(box);
            return offsetX >= left && offsetX < left + width;
        });
    }

    /** @param {MouseEvent} event */
    describe(event) {
        const tile = this.tileAt(event);
        this.canvas.style.cursor = tile ? "pointer" : "";
        if (!tile)
            return hideTooltip();
        const {box, chain} = tile, {profile} = box.calls;
        const verdict = profile.test && judgePath(profile.test, box, box.func);
        const amount = [element("div", "amount", inFull(box.calls, box)),
            ...verdict ? [element("div", "verdict", verdictText(verdict))] : []];
        if (chain)
            showTooltip(event, element("b", "name", chainText(box, chain)), ...amount,
                element("div", "quiet", "Each only passes its work on to the next. Click to show them."));
        else if (box.func)
            showTooltip(event, functionName(profile, box.fn), ...amount, ...functionFacts(profile, box.fn));
        else
            showTooltip(event, "all", ...amount);
    }

    /** @param {MouseEvent} event */
    onClick(event) {
        // The first click of a double click has moved another box under the pointer.
        const tile = event.detail > 1 ? undefined : this.tileAt(event);
        if (tile)
            this.enter(tile);
    }

    /** @param {Tile} tile */
    enter({box, chain}) {
        hideTooltip();
        this.cursor = box;
        if (!chain)
            return this.actions.zoom(box);
        for (let inner = box; inner !== chain.after; inner = inner.children[0])
            this.opened.add(inner);
        this.layOut();
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const tiles = this.rows.flat();
        const current = tiles.find(tile => tile.box === this.cursor)
            ?? tiles.find(tile => tile.box === this.scene?.zoomed);
        if (!current || event.altKey || event.ctrlKey || event.metaKey)
            return;
        const row = this.rows[current.row];
        /** @type {Record<string, Tile | null | undefined>} */
        const moves = {
            ArrowUp: current.above,
            ArrowDown: this.rows[current.row + 1]?.find(tile => tile.above === current),
            ArrowLeft: row[row.indexOf(current) - 1],
            ArrowRight: row[row.indexOf(current) + 1],
        };
        if (event.key === "Enter") {
            this.enter(current);
        } else if (event.key in moves) {
            const next = moves[event.key] ?? current;
            this.cursor = next.box;
            this.actions.select(next.box);
            this.scrollTo(next.row, 1);
            this.draw();
        } else {
            return;
        }
        event.preventDefault();
    }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 * @param {boolean} keepEnd
 */
function cutText(context, text, room, keepEnd) {
    const {width} = context.measureText(text);
    if (width <= room)
        return text;
    const letters = [...text];
    for (let count = Math.floor(letters.length * room / width); count > 1; count--) {
        const cut = keepEnd ? `…${letters.slice(-count).join("")}` : `${letters.slice(0, count).join("")}…`;
        if (context.measureText(cut).width <= room)
            return cut;
    }
    return "";
}
