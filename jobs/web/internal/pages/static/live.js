// Refreshes the page in place. The server makes all the HTML: this fetches the
// same address again and copies over what differs.
import { draw, record } from "./chart.js";

const PERIOD = 2000;
const LONGEST_PERIOD = 30000;
const TIMEOUT = 15000;
const SLOW = 5000;

const byId = (id) => document.getElementById(id);
const pulse = byId("pulse");
let shownAt = new Date();
let stopped = false;
let fetching = false;
let tookBefore = 0;
let timer;

// Nodes are kept wherever they can be, and focus and typed text with them. A
// data-key makes sure that a row, and so its button, stays that of the same job.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if ("keep" in old.dataset) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }

  const spare = new Map();
  for (const child of old.childNodes) {
    const id = identity(child);
    if (!spare.has(id)) spare.set(id, []);
    spare.get(id).push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = spare.get(identity(child))?.shift();
    if (kept) morph(kept, child);
    return kept ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  // Moving a node blurs it, so the others are moved around the one with the focus.
  let at = old.firstChild;
  for (const child of wanted) {
    if (child === at || (child.parentNode === old && child.contains(document.activeElement))) at = child.nextSibling;
    else old.insertBefore(child, at);
  }
}

function report(label, tone, staleBecause) {
  pulse.textContent = label;
  pulse.className = tone;
  document.body.classList.toggle("stale", Boolean(staleBecause));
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
  const update = (id) => morph(byId(id), page.getElementById(id));
  if (response.status === 401) return report("Stale", "bad", "you are signed out; reload to sign in");
  if (!page.getElementById("nav")) return report("Stale", "bad", `the server answers ${response.status}`);
  update("alerts");
  // The last numbers are worth more than none.
  if (!response.ok) return report("Stale", "bad", "Redis does not answer");
  update("nav");
  document.title = page.title;
  record(page.body.dataset.counters);
  if (selecting()) return report("Held", "warn", new Date() - shownAt > LONGEST_PERIOD && "text is selected");
  update("content");
  draw();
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
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // A page that is slow twice running has to scan, and is asked for less often.
    const took = response.ok ? performance.now() - began : 0;
    wait = Math.min(Math.max(PERIOD, 10 * Math.min(took, tookBefore)), LONGEST_PERIOD);
    tookBefore = took;
    if (!stopped) show(response, page);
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
  for (const name of ["did", "n"]) address.searchParams.delete(name);
  history.replaceState(null, "", address);
}

if (byId("continue")) setTimeout(() => byId("continue").requestSubmit(), 500);

record(document.body.dataset.counters);
draw();
addEventListener("resize", draw);

if (pulse) {
  pulse.hidden = false;
  report("Live", "good");
  pulse.addEventListener("click", () => {
    stopped = !stopped;
    if (stopped) report("Stopped", "", "refreshing is stopped");
    else refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  timer = setTimeout(refresh, PERIOD / 2);
}
