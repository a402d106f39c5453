// Refreshes the page in place. The server makes all the HTML: this fetches the
// same address again and copies over what differs.
import { takeSteps } from "./bulk.js";
import { byId, morph, parse } from "./morph.js";
import { leaving, update } from "./steady.js";

const PERIOD = 2000;
const LONGEST_PERIOD = 30000;
const TIMEOUT = 15000;
const SLOW = 5000;
const NOTICE_LASTS = 10000;

const pulse = byId("pulse");
let shownAt = new Date();
let stopped = false;
let fetching = false;
let tookBefore = 0;
let timer;

function report(label, tone, staleBecause) {
  pulse.textContent = label;
  pulse.className = tone;
  document.body.classList.toggle("stale", Boolean(staleBecause) && label !== "Held");
  const banner = byId("stale");
  const text = staleBecause ? `Not updated since ${shownAt.toLocaleTimeString()}: ${staleBecause}.` : "";
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !staleBecause;
}

function selecting() {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(byId("content"), true);
}

function show(response, page) {
  if (response.status === 401) return report("Stale", "bad", "you are signed out; reload to sign in");
  if (!page.getElementById("nav")) return report("Stale", "bad", `the server answers ${response.status}`);
  // The last numbers are worth more than none.
  if (!response.ok) {
    page.getElementById("content").replaceWith(byId("content").cloneNode(true));
    update(page);
    return report("Stale", "bad", "Redis does not answer");
  }
  morph(byId("nav"), page.getElementById("nav"));
  document.title = page.title;
  if (selecting()) return report("Held", "warn", new Date() - shownAt > LONGEST_PERIOD && "text is selected");
  const heldBecause = update(page);
  if (heldBecause) return report("Held", "warn", new Date() - shownAt > SLOW && heldBecause);
  shownAt = new Date();
  report("Live", "good");
}

async function refresh() {
  clearTimeout(timer);
  if (stopped || fetching || document.hidden) return;
  fetching = true;
  const began = performance.now();
  const slow = setTimeout(() => report("Stale", "warn", "the server is slow to answer"), SLOW);
  let wait = PERIOD;
  try {
    const response = await fetch(location.href, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(TIMEOUT) });
    const page = await parse(response);
    // A page that is slow twice running has to scan, and is asked for less often.
    const took = response.ok ? performance.now() - began : 0;
    wait = Math.min(Math.max(PERIOD, 10 * Math.min(took, tookBefore)), LONGEST_PERIOD);
    tookBefore = took;
    if (!stopped && !leaving()) show(response, page);
  } catch {
    report("Stale", "bad", "the server does not answer");
  }
  clearTimeout(slow);
  fetching = false;
  timer = setTimeout(refresh, wait);
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches?.("input")) return;
  event.preventDefault();
  byId("search").focus();
  byId("search").select();
});

// A notice is said once: not again after a reload, nor to whoever is sent the link.
if (byId("notice")) {
  const address = new URL(location.href);
  for (const name of ["did", "n", "of", "at", "about", "state", "paused-group"]) address.searchParams.delete(name);
  history.replaceState(null, "", address);
  setTimeout(() => byId("notice").remove(), NOTICE_LASTS);
}

if (byId("continue")) takeSteps();

// The server writes times in the zone that this cookie names.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `dueq_zone=${zone}; max-age=31536000; samesite=lax`;

if (pulse) {
  pulse.hidden = false;
  report("Live", "good");
  pulse.addEventListener("click", () => {
    stopped = !stopped;
    if (stopped) report("Stopped", "", "refreshing is stopped");
    else refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  timer = setTimeout(refresh, zone === document.body.dataset.zone ? PERIOD / 2 : 0);
}
