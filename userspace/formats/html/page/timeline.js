// What the program did when, as tracks, and the choice of a range of time.
import {parseRange, rangeText, toggled} from "./address.js";
import {firstFrom} from "./calls.js";
import {swatch} from "./colours.js";
import {button, byId, cssValue, element, fillMenu, freshCanvas, part, pressedIf} from "./dom.js";
import {grouped, moment} from "./format.js";
import {PROCESSES, STATES, THREADS} from "./payload.js";
import {isDuration} from "./series.js";
import {buildLeads} from "./sidebar.js";
import {hideTooltip, showTooltip} from "./tooltip.js";
import {laneTracks, overviewTrack, runtimeTracks} from "./tracks.js";

/**
 * @typedef {import("./payload.js").Span} Span
 * @typedef {import("./tracks.js").Track} Track
 */

const [AXIS, TRACK_GAP, COLUMN_PIXELS, LEAST_DRAG] = [16, 2, 3, 3];
const [FIRST_LANES, MORE_LANES] = [4, 36];
const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400].map(step => step * 1e6);

export class Timeline {
    /**
     * @param {import("./payload.js").Profile} profile
     * @param {import("./address.js").Choose} choose
     */
    constructor(profile, choose) {
        this.profile = profile;
        this.choose = choose;
        /** @type {{calls: import("./calls.js").Calls, state: import("./address.js").State, process: number,
         *     matching: Int32Array | undefined} | null} */
        this.shown = null;
        /** @type {Span} */
        this.span = [0, Math.max(1, profile.micros)];
        /** @type {Track[]} */
        this.tracks = [];
        this.laneLimit = FIRST_LANES;
        /** The lanes and the runtime's tracks, which a search does not change, and what they were made for. */
        this.lower = {key: "", runtime: this.tracks, lanes: {tracks: this.tracks, count: 0}};
        this.facets = profile.facets.filter((facet, index) => index !== STATES && facet.values.length > 1);
        this.usualTracks = buildLeads(profile) ? "modules" : "thread";
        this.width = 0;
        this.canvas = byId("timeline-canvas", HTMLCanvasElement);
        this.fields = ["from", "to"].map(id => byId(id, HTMLInputElement));
        part("timeline").hidden = !profile.timed || !profile.samples.node.length;
        part("range-fields").hidden = !!profile.served;
        this.canvas.addEventListener("pointerdown", event => this.drag(event));
        this.canvas.addEventListener("mousemove", event => this.describe(event));
        this.canvas.addEventListener("mouseleave", hideTooltip);
        this.fields.forEach((field, index) => field.addEventListener("change", () => this.typed(index)));
        part("enlarge").addEventListener("click", () => choose({span: this.shown?.state.range}));
        new ResizeObserver(() => this.width !== this.canvas.clientWidth && this.draw()).observe(this.canvas);
    }

    /**
     * The end that was typed stays. If the other is now on the wrong side of it, that one is left open.
     * @param {number} index
     */
    typed(index) {
        const ends = this.fields.map(field => field.value);
        if (parseFloat(ends[0]) >= parseFloat(ends[1]))
            ends[1 - index] = "";
        this.choose({range: ends.some(Boolean) ? ends.map(end => end && Number(end)).join("..") : "", span: ""});
    }

    /** @param {number} pixels */
    microsAt(pixels) {
        return this.span[0] + Math.max(0, Math.min(1, pixels / this.width)) * (this.span[1] - this.span[0]);
    }

    /** @param {PointerEvent} down */
    drag(down) {
        if (down.button)
            return;
        /** @type {(event: PointerEvent) => Span | null} */
        const rangeTo = ({offsetX}) => Math.abs(offsetX - down.offsetX) < LEAST_DRAG ? null
            : [this.microsAt(Math.min(down.offsetX, offsetX)), this.microsAt(Math.max(down.offsetX, offsetX))];
        this.canvas.setPointerCapture(down.pointerId);
        this.canvas.onpointermove = event => this.frame(rangeTo(event));
        this.canvas.onpointerup = this.canvas.onpointercancel = event => {
            this.canvas.onpointermove = this.canvas.onpointerup = this.canvas.onpointercancel = null;
            const range = rangeTo(event);
            if (event.type === "pointerup")
                this.choose({range: range ? rangeText(this.profile, range) : this.shown?.state.span});
            this.frame(this.shown?.calls.range ?? null);
        };
    }

    /** @param {Span | null} range */
    frame(range) {
        const frame = part("range");
        const [from, to] = (range ?? this.span).map(end => 100 * (end - this.span[0]) / (this.span[1] - this.span[0]));
        frame.hidden = !range;
        frame.style.left = `${Math.max(0, Math.min(100, from))}%`;
        frame.style.right = `${Math.max(0, Math.min(100, 100 - to))}%`;
    }

    /** @param {NonNullable<Timeline["shown"]>} shown */
    show(shown) {
        const {profile} = this, {state} = shown;
        this.shown = shown;
        const span = parseRange(profile, state.span);
        this.span = span && span[1] > span[0] ? span : [0, Math.max(1, profile.micros)];
        this.fields.forEach((field, i) => {
            const text = state.range.split("..")[i] ?? "";
            if (field.value !== text)
                field.value = text;
            field.placeholder = ((profile.startMicros + i * profile.micros) / 1e6).toFixed(2);
        });
        part("enlarge").hidden = !state.range || state.range === state.span;
        /** @type {[string, string][]} */
        const entries = this.facets.map(({key, title}) => [key, title]);
        fillMenu("tracks", [...entries, ["none", "No tracks"]], this.laneFacet(state)?.key ?? "none")
            .hidden = !entries.length;
        this.draw();
    }

    /** @param {import("./address.js").State} state */
    laneFacet(state) {
        return this.facets.find(facet => facet.key === (state.tracks || this.usualTracks));
    }

    draw() {
        this.width = this.canvas.clientWidth;
        if (!this.shown || !this.width)
            return;
        const {calls, state, process, matching} = this.shown, {event} = calls;
        const [first, end] = this.span.map(at => firstFrom(this.profile.samples.micros, at, event.first, event.end));
        const fine = {span: this.span, columns: Math.ceil(this.width / COLUMN_PIXELS)};
        // With fewer than about ten samples a column, the picture would show only the sampling.
        const grid = isDuration(event) || !event.sampled ? fine
            : {...fine, columns: Math.min(fine.columns, Math.max(40, Math.ceil((end - first) / 10)))};
        const facet = this.laneFacet(state);
        const key = JSON.stringify([grid, fine, event.name, state.process, state.thread, facet?.key, this.laneLimit,
            cssValue("--rest")]);
        if (key !== this.lower.key)
            this.lower = {key, runtime: runtimeTracks(this.profile, fine, process),
                lanes: facet ? laneTracks(calls, grid, facet, this.laneLimit) : {tracks: [], count: 0}};
        const {runtime, lanes} = this.lower;
        const upper = [overviewTrack(calls, grid, matching), ...runtime];
        this.tracks = [...upper, ...lanes.tracks];
        this.showLabels(upper, state, facet);
        const bands = upper.flatMap(track => track.bands).filter(band => band.cells.some(Boolean));
        part("timeline-key").replaceChildren(
            ...bands.map(band => element("span", "key", swatch(band.colour), band.name)));
        this.drawTracks();
        this.frame(calls.range);
    }

    /**
     * @param {Track[]} upper
     * @param {import("./address.js").State} state
     * @param {import("./payload.js").Facet | undefined} facet
     */
    showLabels(upper, state, facet) {
        const {tracks, count} = this.lower.lanes;
        const isThreads = facet === this.profile.facets[THREADS];
        // The process would crowd out what tells its threads apart.
        const shared = this.profile.facets[PROCESSES].values.map(({name}) => ` of ${name}`)
            .find(end => isThreads && tracks.every(({name}) => name.endsWith(end))) ?? "";
        /** @param {Track} track */
        const words = ({name, note}) =>
            [element("span", "name", element("bdi", "", name.replace(shared, ""))), element("span", "quiet", note)];
        const labels = [...upper.map((track, i) => element("div", i ? "track" : "track overview", ...words(track))),
            ...tracks.map(track => {
                const entry = `${facet?.key}:${track.name}`;
                const pressed = isThreads ? state.thread === track.name : state.where.includes(entry);
                const change = isThreads ? {thread: pressed ? "" : track.name} : {where: toggled(state.where, entry)};
                return pressedIf(button("track lane", () => this.choose(change), ...words(track)), pressed);
            })];
        labels.forEach((label, i) => {
            label.style.height = `${this.tracks[i].height + TRACK_GAP}px`;
            label.title = this.tracks[i].name;
        });
        part("track-labels").replaceChildren(...labels);
        const grows = count > tracks.length;
        part("more-tracks").hidden = count <= FIRST_LANES;
        part("more-tracks").textContent = grows ? `${grouped(count - tracks.length)} more` : "Fewer";
        part("more-tracks").onclick = () => {
            this.laneLimit = grows ? this.laneLimit + MORE_LANES : FIRST_LANES;
            this.draw();
        };
    }

    drawTracks() {
        const height = this.tracks.reduce((sum, track) => sum + track.height + TRACK_GAP, AXIS);
        this.canvas.style.height = `${height}px`;
        const context = freshCanvas(this.canvas, this.width, height);
        const ground = cssValue("--panel");
        let bottom = AXIS - TRACK_GAP;
        for (const track of this.tracks) {
            bottom += track.height + TRACK_GAP;
            context.fillStyle = ground;
            context.fillRect(0, bottom - track.height, this.width, track.height);
            const columns = track.bands[0].cells.length;
            const filled = new Float64Array(columns);
            for (const {colour, cells} of track.bands) {
                context.fillStyle = colour;
                cells.forEach((value, column) => {
                    const [left, right] = [column, column + 1].map(edge => Math.round(edge * this.width / columns));
                    const size = value / track.top * track.height;
                    if (value)
                        context.fillRect(left, bottom - (filled[column] += size), right - left, size);
                });
            }
        }
        this.drawAxis(context);
    }

    /** @param {CanvasRenderingContext2D} context */
    drawAxis(context) {
        const {profile, span: [from, to], width} = this;
        const least = Math.max(1, (to - from) * 90 / width);
        const power = 10 ** Math.floor(Math.log10(least));
        const step = (profile.served && least > 10e6 && CLOCK_STEPS.find(micros => micros >= least)) ||
            power * ([1, 2, 5].find(factor => factor * power >= least) ?? 10);
        const zone = profile.served ? new Date(profile.startMicros / 1000).getTimezoneOffset() * 60e6 : 0;
        const first = Math.ceil((profile.startMicros - zone + from) / step) * step - (profile.startMicros - zone);
        context.font = `10px ${cssValue("--font")}`;
        context.fillStyle = cssValue("--quiet");
        for (let tick = 0; tick <= width / 90 && first + tick * step < to; tick++) {
            const left = Math.round((first + tick * step - from) / (to - from) * width);
            context.fillRect(left, 3, 1, AXIS - 3);
            const label = moment(profile, first + tick * step, step);
            if (left + 4 + context.measureText(label).width <= width)
                context.fillText(label, left + 4, AXIS / 2);
        }
    }

    /** @param {MouseEvent} event */
    describe(event) {
        let bottom = AXIS;
        const track = this.tracks.find(({height}) => (bottom += height + TRACK_GAP) > event.offsetY);
        if (!track || event.buttons)
            return hideTooltip();
        const column = Math.floor(event.offsetX / this.width * track.bands[0].cells.length);
        const time = moment(this.profile, this.microsAt(event.offsetX), (this.span[1] - this.span[0]) / 200);
        showTooltip(event, element("b", "name", track.name), element("span", "quiet", ` at ${time}`),
            ...track.bands.filter(band => band.cells[column]).map(({name, colour, cells}) =>
                element("div", "function", swatch(colour), `${name}: ${track.text(cells[column])}`)));
    }
}
