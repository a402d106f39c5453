// Makes a node of the page like one that the server has just sent.

// Nodes are kept wherever they can be, and focus and typed text with them. A
// data-key makes sure that a row, and so its button, stays that of the same job.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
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

export const byId = (id) => document.getElementById(id);
export const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
