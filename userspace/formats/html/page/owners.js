// The table of owners, which stands beside every view and follows what the user has chosen.
import {Amounts, functionsWhere} from "./calls.js";
import {gauge} from "./columns.js";
import {button, element, part} from "./dom.js";
import {brief} from "./format.js";

const OWNER_ROWS = 40;

/**
 * The frames of a function, of its local bindings, and of the library code that works for it.
 * @param {import("./payload.js").Profile} profile
 * @param {string} name
 */
function focusOnOwner(profile, name) {
    const plain = name.replace(/^~/, "");
    return {name, functions: functionsWhere(profile, func => {
        const other = func.name.replace(/^~/, "");
        return other === plain || other.startsWith(`${plain}.`) || other === `[for ${name}]`;
    })};
}

/**
 * @param {import("./calls.js").Calls} calls
 * @param {import("./calls.js").Amount} amount
 * @param {string} name
 * @param {string} aside
 * @param {() => void} action
 */
export function panelRow(calls, amount, name, aside, action) {
    const row = button("owner", action, gauge(calls, amount), element("bdi", "name", name),
        element("span", "quiet", aside));
    return Object.assign(row, {title: name});
}

/**
 * @param {import("./calls.js").Calls} calls
 * @param {(focus: {name: string, functions: Uint8Array}) => void} choose
 */
export function showOwners(calls, choose) {
    const {profile} = calls, {owners, samples} = profile;
    const charged = new Amounts(owners.length, profile.diff), inferred = new Amounts(owners.length, profile.diff);
    for (const sample of calls.chosen) {
        const code = samples.owner[sample];
        if (code >= 0)
            charged.add(code >> 1, calls.bySample, sample);
        if (code >= 0 && code & 1)
            inferred.add(code >> 1, calls.bySample, sample);
    }
    const rows = charged.ranked().slice(0, OWNER_ROWS).map(index => {
        const {name, source, marker} = owners[index];
        const guessed = inferred.total[index] && !profile.diff ? `${brief(calls, inferred.at(index))} inferred` : "";
        const row = panelRow(calls, charged.at(index), name, [guessed, source].filter(Boolean).join(" · "),
            () => choose(focusOnOwner(profile, name)));
        return Object.assign(row, {disabled: marker});
    });
    part("owner-rows").replaceChildren(...rows);
}
