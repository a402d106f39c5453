// Draws throughput from the differences between samples of the queues' counters.
// The samples last as long as the browser's tab; the server keeps none.
const STORE = `dueq ${new URL(".", import.meta.url).pathname}`;
const SHORTEST = 60000;
const LONGEST = 300000;
const HEIGHT = 248;
const SERIES = ["done", "failed", "put_off"];

let last = [];
let points = [];
try {
  ({ last, points } = JSON.parse(sessionStorage.getItem(STORE)) ?? { last, points });
} catch {
  // Without storage the chart starts again on each page.
}

export function record(json) {
  const counters = JSON.parse(json);
  if (counters.length === 0) return;
  const at = counters[0].at;
  const from = last[0]?.at ?? 0;
  if (Math.abs(at - from) < 500) return;
  const before = new Map(last.map((counter) => [counter.queue, counter]));
  if (at > from && at - from < LONGEST) {
    const point = { from, at, done: 0, failed: 0, put_off: 0 };
    for (const counter of counters) {
      // A queue that is new, or whose counters were lost, adds nothing this time.
      const old = before.get(counter.queue) ?? counter;
      for (const name of SERIES) point[name] += (Math.max(counter[name] - old[name], 0) * 1000) / (at - from);
    }
    points.push(point);
  }
  last = counters;
  points = points.filter((point) => point.at > at - LONGEST && point.at <= at);
  try {
    sessionStorage.setItem(STORE, JSON.stringify({ last, points }));
  } catch {
    // As above.
  }
}

function shape(name, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [attribute, value] of Object.entries(attributes)) node.setAttribute(attribute, value);
  node.textContent = text;
  return node;
}

const format = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

// Returns a round number that is at least n, and whose half is round too.
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= n);
}

export function draw() {
  const chart = document.getElementById("chart");
  if (!chart) return;
  const latest = points.at(-1);
  const now = latest?.at ?? 0;
  const span = Math.max(now - (points[0]?.at ?? 0), SHORTEST);
  const most = ceiling(Math.max(1, ...points.flatMap((point) => SERIES.map((name) => point[name]))));
  const [left, right, top, bottom] = [19 + 7 * format(most).length, chart.clientWidth - 4, 8, HEIGHT - 24];
  const x = (at) => right - ((now - at) / span) * (right - left);
  const y = (n) => bottom - (n / most) * (bottom - top);

  // A line that never leaves the axis would only hide the one for done.
  const seen = SERIES.filter((name) => name === "done" || points.some((point) => point[name] > 0));
  const legend = document.createElement("p");
  legend.className = "legend";
  for (const name of new Set(["done", "failed", ...seen])) {
    const entry = legend.appendChild(document.createElement("span"));
    entry.className = name;
    entry.textContent = `${latest ? format(latest[name]) : "…"} ${name.replace("_", " ")} `;
  }

  const svg = shape("svg", { role: "img", "aria-label": `Jobs a second: ${legend.textContent}` });
  for (const n of [0, most / 2, most]) {
    svg.append(
      shape("line", { x1: left, x2: right, y1: y(n), y2: y(n) }),
      shape("text", { x: left - 8, y: y(n) + 4, "text-anchor": "end" }, format(n)),
    );
  }
  const step = span > 2 * SHORTEST ? 60000 : 30000;
  for (let ago = 0; ago <= span; ago += step) {
    const label = ago === 0 ? "now" : `${step === 60000 ? `${ago / 60000}m` : `${ago / 1000}s`} ago`;
    svg.append(shape("text", { x: x(now - ago), y: HEIGHT - 6, "text-anchor": ago ? "middle" : "end" }, label));
  }
  if (latest) {
    // A rate holds for the time since the sample before it, so even the first makes a line.
    const start = Math.max(x(points[0].from), left);
    for (const name of seen) {
      const line = `M${start},${y(points[0][name])}${points.map((point) => `L${x(point.at)},${y(point[name])}`).join("")}`;
      svg.append(shape("path", { class: `area ${name}`, d: `${line}V${bottom}H${start}Z` }), shape("path", { class: name, d: line }));
    }
  }
  chart.replaceChildren(legend, svg);
}
