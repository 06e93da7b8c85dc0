// Loads the profile and starts the page.
import {connectControls, setTheme} from "./controls.js";
import {part} from "./dom.js";
import {decodeProfile} from "./payload.js";
import {connectDaemon} from "./served.js";
import {Viewer} from "./viewer.js";

/** @param {string} text */
function showFailure(text) {
    part("loading").hidden = true;
    part("failure").hidden = false;
    part("failure").textContent = text;
}

async function main() {
    setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
    if (!document.getElementById("end-of-profile"))
        return showFailure("This file is cut short, so its profile cannot be shown. Copy or download it again.");
    const profile = await decodeProfile(part("profile").textContent ?? "");
    document.title = `${profile.title} · ghcprof`;
    part("title").textContent = part("title").title = profile.title;
    part("tab-source").hidden = profile.diff;
    part("loading").hidden = true;
    part("app").hidden = false;
    const viewer = new Viewer(profile);
    connectControls(viewer);
    connectDaemon(profile, () => viewer.state);
    viewer.render();
    viewer.focusView();
    performance.mark("drawn");
}

addEventListener("error", ({error}) => error &&
    showFailure(`The page has met a fault (${error.message}), and what it shows may be wrong. Reload it.`));
main().catch(error => {
    showFailure(`This profile cannot be shown (${error.message}). The file may be damaged, ` +
        "or the browser older than Chrome 103, Firefox 113 or Safari 16.4.");
    console.error(error);
});
