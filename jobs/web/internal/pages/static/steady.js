// Sees to it that a click does what the person aimed at, and only once.
import { byId, morph } from "./morph.js";

const CONTROLS = "main :is(a, button, summary)";
const parts = () => ["alerts", "content"].map(byId);

let pointer = null;
addEventListener("pointermove", (event) => (pointer = event.pointerType === "touch" ? null : event));
document.documentElement.addEventListener("pointerleave", () => (pointer = null));

// What a control does. A form's address also says what the page showed.
const effect = (control) => (control.form ?? control.closest("details")?.querySelector("form"))?.getAttribute("action") ?? control.getAttribute("href");

function underPointer() {
  const control = pointer && document.elementFromPoint(pointer.clientX, pointer.clientY)?.closest(CONTROLS);
  return control ? effect(control) : null;
}

function place(button) {
  const { x, y } = button.getBoundingClientRect();
  return `${Math.round(x + scrollX)} ${Math.round(y + scrollY)} ${effect(button)}`;
}

// Whether a form that the person has begun to use is no longer on offer as it is.
function losesForm(page) {
  const offered = new Set([...page.querySelectorAll("form")].map((form) => form.getAttribute("action")));
  const begun = document.querySelectorAll('main form[method="post"]:focus-within, main details[open] form');
  return [...begun].some((form) => !offered.has(form.getAttribute("action")));
}

// Shows a fresh page, or else returns why it must wait.
export function update(page) {
  if (losesForm(page)) return "what this form would change is no longer as shown";
  const aimedAt = underPointer();
  const before = aimedAt && parts().map((part) => part.cloneNode(true));
  const buttons = new Map([...document.querySelectorAll("main button")].map((button) => [button, place(button)]));
  for (const part of parts()) morph(part, page.getElementById(part.id));
  if (aimedAt && underPointer() !== aimedAt) {
    // Nothing has been drawn yet, so this is not seen.
    parts().forEach((part, i) => morph(part, before[i]));
    return "the page would move under the pointer";
  }
  // Like a new button, one that has moved takes no click for a moment: see "settle" in style.css.
  for (const [button, was] of buttons) {
    if (button.isConnected && place(button) !== was) button.animate({ pointerEvents: ["none", "none"] }, 600);
  }
  return "";
}

// A page sends one form. It takes another only if that led nowhere, as when loading was stopped.
const GIVE_UP = 10000;
let sentAt = -GIVE_UP;
export const leaving = () => performance.now() - sentAt < GIVE_UP;

addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (leaving()) event.preventDefault();
  else sentAt = performance.now();
});
addEventListener("pageshow", () => (sentAt = -GIVE_UP));
