// What the program did when, and the choice of a range of time.
import {chosenTracks} from "./calls.js";
import {colourOf} from "./colours.js";
import {byId, cssValue, freshCanvas, part} from "./dom.js";

/** @typedef {[number, number] | null} TimeRange */

const AXIS = 16;
const LEAST_DRAG = 3;

export class Timeline {
    /**
     * @param {import("./payload.js").Profile} profile
     * @param {import("./calls.js").Choice} choice
     * @param {{nodes: Uint8Array, tint: import("./colours.js").Tint} | null} plugins
     * @param {(range: TimeRange) => void} onRange
     */
    constructor(profile, choice, plugins, onRange) {
        this.profile = profile;
        this.choice = choice;
        this.plugins = plugins;
        /** @type {Uint8Array | null} Samples outside these nodes are drawn grey. */
        this.marked = null;
        this.canvas = byId("timeline-canvas", HTMLCanvasElement);
        this.fields = ["from", "to"].map(id => byId(id, HTMLInputElement));
        part("timeline").hidden = !profile.timed;
        this.canvas.addEventListener("pointerdown", event => this.drag(event, onRange));
        for (const field of this.fields)
            field.addEventListener("change", () => onRange(this.typedRange()));
        part("reset-range").addEventListener("click", () => onRange(null));
        new ResizeObserver(() => this.draw()).observe(this.canvas);
    }

    /** @returns {TimeRange} */
    typedRange() {
        const [from, to] = this.fields.map(field => field.valueAsNumber * 1e6 - this.profile.startMicros);
        if (isNaN(from) && isNaN(to))
            return null;
        return this.rangeBetween(from || 0, isNaN(to) ? this.profile.micros : to);
    }

    /**
     * @param {number[]} ends
     * @returns {[number, number]}
     */
    rangeBetween(...ends) {
        const inside = ends.map(micros => Math.max(0, Math.min(this.profile.micros, micros)));
        return [Math.min(...inside), Math.max(...inside)];
    }

    /**
     * @param {PointerEvent} down
     * @param {(range: TimeRange) => void} onRange
     */
    drag(down, onRange) {
        const scale = this.profile.micros / this.canvas.clientWidth;
        /** @param {PointerEvent} event */
        const rangeTo = event => Math.abs(event.offsetX - down.offsetX) < LEAST_DRAG ? null
            : this.rangeBetween(down.offsetX * scale, event.offsetX * scale);
        this.canvas.setPointerCapture(down.pointerId);
        this.canvas.onpointermove = event => this.showRange(rangeTo(event));
        this.canvas.onpointerup = this.canvas.onpointercancel = event => {
            this.canvas.onpointermove = this.canvas.onpointerup = this.canvas.onpointercancel = null;
            onRange(event.type === "pointerup" ? rangeTo(event) : this.choice.range);
        };
    }

    /** @param {TimeRange} range */
    showRange(range) {
        const {micros, startMicros} = this.profile;
        const frame = part("range");
        frame.hidden = part("reset-range").hidden = !range;
        this.fields.forEach((field, i) => {
            field.value = range ? ((startMicros + range[i]) / 1e6).toFixed(3) : "";
            field.placeholder = ((startMicros + i * micros) / 1e6).toFixed(3);
        });
        if (range) {
            frame.style.left = `${100 * range[0] / micros}%`;
            frame.style.width = `${100 * (range[1] - range[0]) / micros}%`;
        }
    }

    /**
     * The weight of each band in each column. The bands are plugins, each activity, and what is not marked.
     * @param {number} columns
     */
    bands(columns) {
        const {samples, activities, micros} = this.profile;
        const bands = Array.from({length: activities.length + 2}, () => new Float64Array(columns));
        const wanted = chosenTracks(this.profile, this.choice);
        for (let i = 0; i < samples.node.length; i++) {
            const node = samples.node[i];
            const band = this.marked && !this.marked[node] ? bands.length - 1
                : this.plugins?.nodes[node] ? 0 : samples.activity[i] + 1;
            if (wanted[samples.track[i]])
                bands[band][Math.floor(samples.micros[i] * columns / micros)] += samples.weight[i];
        }
        return bands;
    }

    draw() {
        const {clientWidth: width, clientHeight: height} = this.canvas;
        if (!width)
            return;
        const context = freshCanvas(this.canvas, width, height);
        // With fewer than about ten samples a column, the picture would show only the sampling.
        const columns = Math.ceil(Math.min(width / 4, Math.max(20, this.profile.samples.node.length / 10)));
        const bands = this.bands(columns);
        const colours = [this.plugins ? colourOf(this.plugins.tint) : "",
            ...this.profile.activities.map(tint => colourOf(tint)), cssValue("--rest")];
        const tallest = Math.max(...bands[0].map((_, column) => bands.reduce((sum, band) => sum + band[column], 0)));
        for (let column = 0; column < columns; column++) {
            const [left, right] = [column, column + 1].map(edge => Math.round(edge * width / columns));
            let top = height - AXIS;
            bands.forEach((band, i) => {
                const size = band[column] / (tallest || 1) * (height - AXIS - 2);
                context.fillStyle = colours[i];
                context.fillRect(left, top -= size, right - left, size);
            });
        }
        this.drawAxis(context, width, height);
        this.showRange(this.choice.range);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} width
     * @param {number} height
     */
    drawAxis(context, width, height) {
        const start = this.profile.startMicros / 1e6;
        const seconds = this.profile.micros / 1e6;
        const least = seconds * 80 / width;
        const power = 10 ** Math.floor(Math.log10(least));
        const step = power * ([1, 2, 5].find(factor => factor * power >= least) ?? 10);
        context.font = `10px ${cssValue("--font")}`;
        context.fillStyle = cssValue("--quiet");
        for (let tick = Math.ceil(start / step); tick * step < start + seconds; tick++) {
            const left = Math.round((tick * step - start) / seconds * width);
            context.fillRect(left, height - AXIS, 1, 5);
            const label = `${Number((tick * step).toFixed(6))} s`;
            if (left + 4 + context.measureText(label).width <= width)
                context.fillText(label, left + 4, height - AXIS / 2 + 1);
        }
    }
}
