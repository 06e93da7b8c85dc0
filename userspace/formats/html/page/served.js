// The daemon's page: which host and time it shows, and asking the daemon for another time or for a comparison.
import {fragmentOf, parseRange} from "./address.js";
import {byId, fillMenu, part} from "./dom.js";
import {localTime} from "./format.js";

/** @typedef {import("./payload.js").Span} Span */

/** @type {[string, string][]} */
const RECENT = [["1m", "Last minute"], ["10m", "Last 10 minutes"], ["1h", "Last hour"], ["6h", "Last 6 hours"]];
const TIME_ARGUMENTS = ["since", "until", "seconds", "before", "after"];

/** @param {number} micros */
function stamp(micros) {
    return `@${(micros / 1e6).toFixed(3)}`;
}

/** @param {Span} span */
function spanText([from, to]) {
    const [start, end] = [from, to].map(micros => localTime(micros).slice(0, 19).replace("T", " "));
    return `${start} to ${end.slice(0, 10) === start.slice(0, 10) ? end.slice(11) : end}`;
}

/**
 * Two fields for the ends of a span. The result reads them.
 * @param {string} prefix
 * @param {Span} span
 * @returns {() => Span}
 */
function fillSpanFields(prefix, span) {
    const fields = ["from", "to"].map(end => byId(`${prefix}-${end}`, HTMLInputElement));
    fields.forEach((field, i) => field.value = localTime(Math.round(span[i] / 1e6) * 1e6).slice(0, 19));
    return () => [new Date(fields[0].value).getTime() * 1000, new Date(fields[1].value).getTime() * 1000];
}

/**
 * @param {import("./payload.js").Profile} profile
 * @param {() => import("./address.js").State} state
 */
export function connectDaemon(profile, state) {
    const {served} = profile;
    part("served").hidden = !served;
    if (!served)
        return;
    const {host, range, before} = served;
    const zone = new Intl.DateTimeFormat("en", {timeZoneName: "short"}).formatToParts(range[0] / 1000).at(-1)?.value;
    part("host").textContent = host;
    part("window").textContent = `${before ? `Before: ${spanText(before)}. After: ` : ""}${spanText(range)} ${zone}`;
    // A saved copy has no daemon to ask.
    part("travel").hidden = location.protocol === "file:";

    /**
     * The other arguments stay, and so does the view.
     * @param {Record<string, string>} times
     */
    const ask = times => {
        const address = new URL(location.href);
        TIME_ARGUMENTS.forEach(key => address.searchParams.delete(key));
        Object.entries(times).forEach(([key, value]) => address.searchParams.set(key, value));
        // A comparison holds one event, which must be the one in view.
        if (times.before && state().event)
            address.searchParams.set("event", state().event);
        address.hash = fragmentOf({...state(), range: "", span: "", ...times.before ? {process: "", thread: ""} : {}});
        const again = address.search === location.search;
        location.assign(address);
        if (again)
            location.reload();
    };
    /** @param {number[]} span */
    const askSpan = span => ask({since: stamp(span[0]), until: stamp(span[1])});
    const length = range[1] - range[0];
    part("earlier").addEventListener("click", () => askSpan([range[0] - length, range[0]]));
    part("later").addEventListener("click", () => range[1] + length < Date.now() * 1000
        ? askSpan([range[1], range[1] + length]) : ask({since: `${Math.max(1, Math.round(length / 1e6))}s`}));
    const recent = fillMenu("recent", [["", "Go to"], ...RECENT, ["other", "Another time…"]], "");

    const dialog = byId("times", HTMLDialogElement);
    /** @param {boolean} compares */
    const openDialog = compares => {
        const chosen = parseRange(profile, state().range);
        /** @type {Span} */
        const after = chosen ? [profile.startMicros + chosen[0], profile.startMicros + chosen[1]] : range;
        const readAfter = fillSpanFields("after", after);
        const readBefore = fillSpanFields("before", before ?? [2 * after[0] - after[1], after[0]]);
        part("before-fields").hidden = part("after-title").hidden = part("compare-note").hidden = !compares;
        part("times-title").textContent = compares ? "Compare two ranges" : "Show another time";
        part("times-error").textContent = "";
        part("ask").onclick = () => {
            const spans = [readAfter(), ...compares ? [readBefore()] : []];
            if (!spans.every(([from, to]) => from < to))
                part("times-error").textContent = "A range must start before it ends.";
            else if (compares)
                ask({before: spans[1].map(stamp).join(".."), after: spans[0].map(stamp).join("..")});
            else
                askSpan(spans[0]);
        };
        dialog.showModal();
    };
    recent.addEventListener("change", () => {
        const {value} = recent;
        recent.value = "";
        if (value === "other")
            openDialog(false);
        else
            ask({since: value});
    });
    part("compare").addEventListener("click", () => openDialog(true));
    part("close-times").addEventListener("click", () => dialog.close());
}
