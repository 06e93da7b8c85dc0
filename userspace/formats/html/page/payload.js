// Decodes the profile that payload.c packed into the page. payload.h describes the layout.

/**
 * @typedef {object} Group  Functions that share a colour: a package, or a part of the runtime.
 * @property {string} name
 * @property {boolean} plugin
 * @property {boolean} own  It is the user's code.
 * @property {number} hue
 * @property {number} saturation
 *
 * @typedef {object} Func
 * @property {string} name
 * @property {string} short  The name without its module.
 * @property {string} module  Or "".
 * @property {string} package  Or "".
 * @property {number} group
 * @property {number} shade  From -3 to 3, which sets one module apart from the next.
 * @property {string} source  Where it is defined, or "".
 * @property {string} remark  Why the name needs care, or "".
 * @property {boolean} guess
 * @property {boolean} gap  It stands for frames that are missing.
 * @property {boolean} code  It is no process, thread or inferred owner.
 * @property {boolean} marker  It is no function at all, like [gc].
 * @property {string} [value]  Of a facet, if it heads a group.
 * @property {"higher" | "lower"} [selfChange]  If a comparison found one.
 * @property {"higher" | "lower"} [totalChange]
 *
 * @typedef {object} FacetValue
 * @property {string} name
 * @property {string} [note]  An owner's source.
 * @property {boolean} [marker]  An owner that is no function.
 * @property {{hue: number, saturation: number}} [tint]  Of a state.
 * @property {number} [process]  Of a thread.
 *
 * @typedef {object} Facet  One thing that tells samples apart: the thread, the owner, the module being compiled.
 * @property {string} key
 * @property {string} title
 * @property {boolean} build  It is a table of a build.
 * @property {FacetValue[]} values  Heaviest first.
 * @property {Int32Array} byContext  An index into the values, or -1.
 * @property {number} inferredFlag  Of a context whose value is an inference.
 *
 * @typedef {object} EventKind
 * @property {string} name
 * @property {string} phrase
 * @property {string} unit
 * @property {boolean} sampled  Its shares have an error that the number of samples gives.
 * @property {number} first  Its samples start here, in order of time.
 * @property {number} end
 *
 * @typedef {[number, number]} Span  In microseconds. The end is not included.
 * @typedef {{text: string, advice: string, owner?: string, path?: string}} Finding
 *
 * @typedef {object} Header
 * @property {string} title
 * @property {string[]} facts
 * @property {string[]} warnings
 * @property {Finding[]} findings
 * @property {boolean} diff
 * @property {boolean} timed
 * @property {boolean} inverted  Whether to open on the inverted view.
 * @property {number} startMicros  Of the timeline: from the start of the recording, or since 1970 if it is served.
 * @property {number} micros  Its length. All other times count from its start.
 * @property {{host: string, range: Span, before: Span | null} | null} served  By the daemon. Since 1970.
 * @property {import("./significance.js").ChangeTest | null} test  Of a comparison.
 * @property {EventKind[]} events
 * @property {{event: number, samples: number, before: boolean, scale: number}[]} layers
 * @property {Group[]} groups
 * @property {Func[]} functions
 * @property {{fn: number, file: number, number: number, inferred: boolean}[]} lines  `fn` is -1 for a line that
 *     ghc was compiling.
 * @property {{path: string, text: Record<number, string>}[]} files  With the lines that are quoted.
 * @property {Facet[]} facets
 *
 * @typedef {object} Tree  Depth first from the root, node 0: what a node calls lies between it and its `end`.
 * @property {Int32Array} fn
 * @property {Int32Array} parent
 * @property {Int32Array} end
 *
 * @typedef {object} Samples
 * @property {Int32Array} node  Or -1, outside the focus.
 * @property {Float64Array} micros
 * @property {Float64Array} weight
 * @property {Int32Array} context
 * @property {Int32Array} line  Of the leaf, or -1.
 * @property {Int32Array} ownLine  Of the innermost frame of the user's code if that is not the leaf, or -1.
 * @property {Int32Array} compiledLine  Or -1.
 * @property {Int32Array} covered  For wall-clock time: the microseconds since its thread's sample before.
 *
 * @typedef {Record<"process" | "end" | "length" | "heap" | "live" | "collections" | "major", Float64Array>} Vitals
 * @typedef {Record<"process" | "start" | "nanos" | "syncNanos" | "generation", Float64Array>} Pauses
 * @typedef {Header & {tree: Tree, samples: Samples, flags: Int32Array, vitals: Vitals, pauses: Pauses}} Profile
 */

// As in facets.h and graph.h.
export const [STATES, PROCESSES, THREADS, CAPABILITIES, LABELS, OWNERS] = [0, 1, 2, 3, 4, 5];
export const [IS_COMPLETE, IS_GC, IS_INFERRED] = [1, 2, 4];
export const [GC_GROUP, RUNTIME_GROUP, STRUCTURE_GROUP] = [0, 1, 2];

class Reader {
    /** @param {Uint8Array} bytes */
    constructor(bytes) {
        this.bytes = bytes;
        this.position = 0;
    }

    // Multiplies, because JavaScript's shifts stop at 32 bits.
    varint() {
        for (let value = 0, scale = 1; this.position < this.bytes.length; scale *= 128) {
            const byte = this.bytes[this.position++];
            value += (byte & 127) * scale;
            if (byte < 128)
                return value;
        }
        throw new Error("the profile in this page is cut short");
    }

    text() {
        const length = this.varint();
        this.position += length;
        return new TextDecoder().decode(this.bytes.subarray(this.position - length, this.position));
    }

    /**
     * @template {Int32Array | Float64Array} Column
     * @param {Column} values
     */
    fill(values) {
        for (let i = 0, value = 0; i < values.length; i++) {
            const step = this.varint();
            const half = Math.floor(step / 2);
            value += step === 2 * half ? half : -half - 1;
            values[i] = value;
        }
        return values;
    }

    /**
     * @template {string} Name
     * @param {Name[]} names
     */
    table(...names) {
        const count = this.varint();
        const columns = names.map(name => [name, this.fill(new Float64Array(count))]);
        return /** @type {Record<Name, Float64Array>} */ (Object.fromEntries(columns));
    }
}

/** @param {string} base64 */
async function inflate(base64) {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++)
        bytes[i] = text.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const parts = [];
    for (const reader = stream.getReader(); ;) {
        const {done, value} = await reader.read();
        if (done)
            return new Uint8Array(await new Blob(parts).arrayBuffer());
        parts.push(value);
    }
}

/**
 * @param {Reader} reader
 * @param {number} functionCount
 * @returns {Tree}
 */
function readTree(reader, functionCount) {
    const count = reader.varint();
    const [fn, parent, end] = [0, 1, 2].map(() => new Int32Array(count));
    const lastCallee = new Int32Array(functionCount + 1);
    fn[0] = -1;
    end.fill(count);
    for (let node = 1; node < count; node++) {
        const code = reader.varint();
        let above = node - 1;
        for (let steps = code & 1 ? reader.varint() : 0; steps > 0; steps--, above = parent[above])
            end[above] = node;
        if (code > 1)
            lastCallee[fn[above] + 1] = (code >>> 1) - 1;
        fn[node] = lastCallee[fn[above] + 1];
        parent[node] = above;
    }
    return {fn, parent, end};
}

/**
 * @param {Reader} reader
 * @param {Header} header
 * @returns {Samples}
 */
function readSamples(reader, {layers, events}) {
    const count = reader.varint();
    const node = reader.fill(new Int32Array(count));
    const [micros, weight] = [0, 1].map(() => reader.fill(new Float64Array(count)));
    const [context, line, ownLine, compiledLine, covered] =
        [0, 1, 2, 3, 4].map(() => reader.fill(new Int32Array(count)));
    let first = 0;
    for (const {event, samples, scale} of layers) {
        for (let i = first; scale !== 1 && i < first + samples; i++)
            weight[i] *= scale;
        events[event].first ??= first;
        events[event].end = first += samples;
    }
    return {node, micros, weight, context, line, ownLine, compiledLine, covered};
}

/**
 * Completes the facets, and gives each context's flags.
 * @param {Reader} reader
 * @param {Facet[]} facets
 */
function readContexts(reader, facets) {
    const flags = reader.fill(new Int32Array(reader.varint()));
    facets.forEach((facet, index) => {
        facet.byContext = new Int32Array(flags.length).fill(-1);
        facet.inferredFlag = index === OWNERS || facet.build ? IS_INFERRED << index : 0;
        if (facet.values.length)
            reader.fill(facet.byContext);
    });
    return flags;
}

/**
 * @param {string} base64
 * @returns {Promise<Profile>}
 */
export async function decodeProfile(base64) {
    const reader = new Reader(await inflate(base64));
    /** @type {Header} */
    const header = JSON.parse(reader.text());
    return {
        ...header,
        tree: readTree(reader, header.functions.length),
        samples: readSamples(reader, header),
        flags: readContexts(reader, header.facets),
        vitals: reader.table("process", "end", "length", "heap", "live", "collections", "major"),
        pauses: reader.table("process", "start", "nanos", "syncNanos", "generation"),
    };
}
