// Decodes the profile that payload.c packed into the page. payload.h describes the layout.

/**
 * @typedef {object} Group  Functions that share a colour: a package, or a part of the runtime.
 * @property {string} name
 * @property {boolean} plugin
 * @property {number} hue
 * @property {number} saturation
 *
 * @typedef {object} Func
 * @property {string} name
 * @property {string} short  The name without its module.
 * @property {number} group
 * @property {number} shade  From -3 to 3, which sets one module apart from the next.
 * @property {string} source  Where it is defined, or "".
 * @property {string} remark  Why the name needs care, or "".
 * @property {boolean} guess
 * @property {boolean} gap  It stands for frames that are missing.
 * @property {boolean} code  It is no process or thread.
 * @property {"higher" | "lower"} [selfChange]  If a comparison found one.
 * @property {"higher" | "lower"} [totalChange]
 *
 * @typedef {{fn: number, source: string, text: string}} Line
 * @typedef {{event: number, process: number, thread: number, before: boolean, scale: number}} Track
 * @typedef {{name: string, unit: string}} EventKind
 *
 * @typedef {object} Header
 * @property {string} title
 * @property {string[]} facts
 * @property {string[]} warnings
 * @property {boolean} diff
 * @property {boolean} timed
 * @property {boolean} inverted  Whether to open on the inverted view.
 * @property {number} startMicros  Of the timeline, from the start of the recording.
 * @property {import("./significance.js").ChangeTest | null} test  Of a comparison.
 * @property {EventKind[]} events
 * @property {Group[]} groups
 * @property {{hue: number, saturation: number}[]} activities
 * @property {{name: string, share: number}[]} processes
 * @property {{name: string, process: number}[]} threads
 * @property {Track[]} tracks
 * @property {Func[]} functions
 * @property {Line[]} lines
 * @property {{name: string, source: string, marker: boolean}[]} owners
 * @property {string[]} buildTables  Their titles.
 * @property {{table: number, name: string}[]} buildRows
 * @property {number[][]} works  Each lists the rows that its samples count for.
 *
 * @typedef {object} Tree  Node 0 is the root, and a parent comes before its children. In the links, 0 is none.
 * @property {Int32Array} fn
 * @property {Int32Array} parent
 * @property {Int32Array} firstChild
 * @property {Int32Array} nextSibling
 *
 * @typedef {object} Samples
 * @property {Float64Array} node
 * @property {Float64Array} micros  From the start of the timeline.
 * @property {Float64Array} weight
 * @property {Float64Array} track
 * @property {Float64Array} line  An index into the lines, or -1.
 * @property {Float64Array} activity
 * @property {Float64Array} owner  Twice the index, plus 1 if it is inferred; or -1.
 * @property {Float64Array} work  An index into the works, or -1.
 *
 * @typedef {Header & {tree: Tree, samples: Samples, micros: number}} Profile
 */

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

    /** @param {number} count */
    column(count) {
        const values = new Float64Array(count);
        for (let i = 0, value = 0; i < count; i++) {
            const step = this.varint();
            value += step % 2 ? -(step + 1) / 2 : step / 2;
            values[i] = value;
        }
        return values;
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
    const [fn, parent, firstChild, nextSibling] = [0, 1, 2, 3].map(() => new Int32Array(count));
    const lastCallee = new Int32Array(functionCount + 1);
    fn[0] = -1;
    for (let node = 1; node < count; node++) {
        const code = reader.varint();
        const above = node - (code & 1 ? reader.varint() : 1);
        if (code > 1)
            lastCallee[fn[above] + 1] = (code >>> 1) - 1;
        fn[node] = lastCallee[fn[above] + 1];
        parent[node] = above;
        nextSibling[node] = firstChild[above];
        firstChild[above] = node;
    }
    return {fn, parent, firstChild, nextSibling};
}

/**
 * @param {string} base64
 * @returns {Promise<Profile>}
 */
export async function decodeProfile(base64) {
    const reader = new Reader(await inflate(base64));
    /** @type {Header} */
    const header = JSON.parse(reader.text());
    const tree = readTree(reader, header.functions.length);
    const count = reader.varint();
    const [node, micros, weight, track, line, activity, owner, work] =
        [0, 1, 2, 3, 4, 5, 6, 7].map(() => reader.column(count));
    weight.forEach((value, i) => weight[i] = value * header.tracks[track[i]].scale);
    const last = micros.reduce((a, b) => Math.max(a, b), 0);
    return {...header, tree, samples: {node, micros, weight, track, line, activity, owner, work}, micros: last + 1};
}
