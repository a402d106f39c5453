// Takes the steps of a change to many jobs, until the last or until Stop.
import { byId, morph, parse } from "./morph.js";

const FIRST_PAUSE = 1500;
const PAUSE = 300;

export async function takeSteps() {
  // Stop waits for the step under way, so that the count it reports is true.
  let stopped = false;
  let wake;
  byId("stop").addEventListener("click", (event) => {
    event.preventDefault();
    stopped = true;
    wake();
  });
  for (let pause = FIRST_PAUSE; byId("continue"); pause = PAUSE) {
    if (!stopped) await new Promise((resolve) => setTimeout((wake = resolve), pause));
    if (stopped) return location.replace(byId("stop").href);
    const response = await fetch(`${byId("continue").action}&one-step=1`, { method: "POST" }).catch(() => null);
    if (response?.redirected) return location.replace(response.url);
    const page = response && (await parse(response));
    if (!page?.getElementById("nav")) return giveUp();
    for (const id of ["alerts", "content"]) morph(byId(id), page.getElementById(id));
  }
}

function giveUp() {
  byId("stale").textContent = "Stopped: the server does not answer. One more step may have been made than is counted here.";
  byId("stale").hidden = false;
  byId("continue").remove();
}
