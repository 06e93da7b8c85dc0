// The one tooltip, beside the pointer.
import {part} from "./dom.js";

/**
 * @param {MouseEvent} event
 * @param {(Node | string)[]} contents
 */
export function showTooltip({clientX, clientY}, ...contents) {
    const tooltip = part("tooltip");
    tooltip.hidden = false;
    tooltip.replaceChildren(...contents);
    const below = clientY + 18 + tooltip.offsetHeight < innerHeight;
    tooltip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 8))}px`;
    tooltip.style.top = `${below ? clientY + 18 : clientY - tooltip.offsetHeight - 8}px`;
}

export function hideTooltip() {
    part("tooltip").hidden = true;
}
