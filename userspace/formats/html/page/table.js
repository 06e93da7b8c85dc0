// A sortable table that makes its rows a page at a time.
import {button, element} from "./dom.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} kind  Its CSS class. A "number" sorts downwards first.
 * @property {(row: number) => number | string} key
 * @property {(row: number) => Node | string} cell
 */

const PAGE = 200;

export class Table {
    /**
     * @param {HTMLElement} holder
     * @param {(row: number) => void} onPick
     */
    constructor(holder, onPick) {
        this.holder = holder;
        this.onPick = onPick;
        /** @type {Column[]} */
        this.columns = [];
        /** @type {number[]} */
        this.rows = [];
        this.whenEmpty = "";
        this.sortColumn = 0;
        this.descending = true;
        this.limit = PAGE;
        holder.addEventListener("keydown", event => this.onKey(event));
    }

    /**
     * @param {Column[]} columns
     * @param {number[]} rows
     * @param {string} whenEmpty
     */
    show(columns, rows, whenEmpty) {
        Object.assign(this, {columns, rows, whenEmpty, limit: PAGE});
        this.render();
    }

    render() {
        const {key} = this.columns[this.sortColumn];
        const sign = this.descending ? -1 : 1;
        const sorted = this.rows.map(row => ({row, value: key(row)}))
            .sort((a, b) => sign * (Number(a.value > b.value) - Number(a.value < b.value)));
        const head = element("thead", "", element("tr", "", ...this.columns.map((_, i) => this.heading(i))));
        const body = element("tbody", "");
        for (const {row} of sorted.slice(0, this.limit))
            body.append(this.row(row));
        this.holder.replaceChildren(element("table", "", head, body));
        if (!sorted.length)
            this.holder.append(element("p", "empty", this.whenEmpty));
        if (sorted.length > this.limit)
            this.holder.append(button("more", () => {
                this.limit *= 2;
                this.render();
            }, `Show more (${(sorted.length - this.limit).toLocaleString("en")} left)`));
    }

    /** @param {number} index */
    heading(index) {
        const {title, kind} = this.columns[index];
        const heading = element("th", kind, button("", () => {
            this.descending = index === this.sortColumn ? !this.descending : kind === "number";
            this.sortColumn = index;
            this.render();
            this.holder.querySelectorAll("button")[index].focus();
        }, title));
        if (index === this.sortColumn)
            heading.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
        return heading;
    }

    /** @param {number} row */
    row(row) {
        const made = element("tr", "", ...this.columns.map(({kind, cell}) => element("td", kind, cell(row))));
        made.tabIndex = -1;
        made.addEventListener("focus", () => {
            this.holder.querySelector(".picked")?.classList.remove("picked");
            made.classList.add("picked");
            this.onPick(row);
        });
        return made;
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        if (event.key !== "ArrowDown" && event.key !== "ArrowUp")
            return;
        this.step(event.key === "ArrowDown" ? 1 : -1)?.focus();
        event.preventDefault();
    }

    /**
     * Picks the next row or the one before.
     * @param {number} direction
     */
    step(direction) {
        const picked = this.holder.querySelector(".picked");
        const next = !picked ? this.holder.querySelector("tbody tr")
            : direction > 0 ? picked.nextElementSibling : picked.previousElementSibling;
        if (!(next instanceof HTMLElement))
            return null;
        next.dispatchEvent(new Event("focus"));
        next.scrollIntoView({block: "nearest"});
        return next;
    }
}
