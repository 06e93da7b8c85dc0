// Building the document. Text from a profile only ever becomes text nodes.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
export function byId(id, kind) {
    const found = document.getElementById(id);
    if (!(found instanceof kind))
        throw new Error(`the page has no #${id}`);
    return found;
}

/** @param {string} id */
export function part(id) {
    return byId(id, HTMLElement);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
    const made = document.createElement(tag);
    made.className = className;
    made.append(...children);
    return made;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {(Node | string)[]} children
 */
export function button(className, action, ...children) {
    const made = element("button", className, ...children);
    made.addEventListener("click", action);
    return made;
}

/**
 * @template {HTMLElement} T
 * @param {T} made
 * @param {boolean} pressed
 */
export function pressedIf(made, pressed) {
    made.setAttribute("aria-pressed", String(pressed));
    return made;
}

/**
 * @param {string} id
 * @param {[string, string][]} entries  The value and the text of each. The value "" is for none or all.
 * @param {string} chosen  It gets an entry if it has none, as an address may come from another profile.
 */
export function fillMenu(id, entries, chosen) {
    const menu = byId(id, HTMLSelectElement);
    menu.replaceChildren();
    for (const [value, text] of entries)
        menu.add(new Option(text, value));
    if (!entries.some(([value]) => value === chosen))
        menu.add(new Option(chosen, chosen));
    menu.value = chosen;
    return menu;
}

/**
 * Clears a canvas, and gives it one unit for each CSS pixel at the screen's resolution.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshCanvas(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const context = canvas.getContext("2d");
    if (!context)
        throw new Error("this browser cannot draw on a canvas");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    return context;
}

/** @param {string} name */
export function cssValue(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(name);
}
