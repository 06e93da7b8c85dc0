// The whole height of a flame graph that does not fit, small, with the rows in sight framed. Dragging scrolls.
import {byId, freshCanvas, part} from "./dom.js";

export const MINIMAP_WIDTH = 84;
const TALLEST_ROW = 4;

export class Minimap {
    /** @param {HTMLElement} scroller */
    constructor(scroller) {
        this.scroller = scroller;
        this.canvas = byId("minimap-canvas", HTMLCanvasElement);
        /** Of the picture. */
        this.height = 0;
        /** @param {PointerEvent} event */
        const scroll = event => {
            if (event.buttons & 1)
                scroller.scrollTop = event.offsetY / this.height * scroller.scrollHeight - scroller.clientHeight / 2;
        };
        this.canvas.addEventListener("pointerdown", event => {
            this.canvas.setPointerCapture(event.pointerId);
            scroll(event);
        });
        this.canvas.addEventListener("pointermove", scroll);
    }

    /**
     * @template Item
     * @param {Item[][]} rows
     * @param {(item: Item, width: number) => {left: number, width: number, colour: string} | null} look
     */
    draw(rows, look) {
        const {clientWidth: width} = this.canvas;
        this.height = Math.min(this.scroller.clientHeight, rows.length * TALLEST_ROW);
        this.canvas.style.height = `${this.height}px`;
        const context = freshCanvas(this.canvas, width, this.height);
        const step = this.height / rows.length;
        rows.forEach((row, index) => row.forEach(item => {
            const seen = look(item, width);
            if (seen) {
                context.fillStyle = seen.colour;
                context.fillRect(seen.left, Math.floor(index * step), seen.width, Math.ceil(step));
            }
        }));
    }

    frameRowsInSight() {
        const {scrollTop, scrollHeight, clientHeight} = this.scroller;
        part("minimap-frame").style.top = `${scrollTop / scrollHeight * this.height}px`;
        part("minimap-frame").style.height = `${clientHeight / scrollHeight * this.height}px`;
    }
}
