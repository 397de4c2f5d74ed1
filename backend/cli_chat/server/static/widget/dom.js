// Elements, icons and links. Everything is built from DOM nodes, never from HTML. So text stays
// text, and the page's Content-Security-Policy need allow only this script and its requests.

/** Makes an element. An `onevent` attribute is a listener, and a string child is text. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const ICONS = {
  chat: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-6l-5 4v-4H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3zm2 5h8m-8 3.5h5",
  close: "M6 6l12 12M18 6 6 18",
  restart: "M4 4v5h5M4.6 9A8 8 0 1 1 4 13",
  send: "M12 19V5m-6 6 6-6 6 6",
  stop: "M7.5 7.5h9v9h-9z",
  next: "M5 12h14m-6-6 6 6-6 6",
  thumb: "M7 11v9H4v-9zm0 0 4-7.5c1.6 0 2.6 1.2 2.3 2.8L12.8 9.5h5.4a2 2 0 0 1 2 2.4l-1.3 6.5A2 2 0 0 1 17 20H7",
};

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = make("svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(make("path")).setAttribute("d", ICONS[name]);
  return svg;
}

export function iconButton(name, label, attributes) {
  const named = { type: "button", "aria-label": label, title: label };
  return h("button", { ...named, ...attributes }, icon(name));
}

/** Returns the address as a URL, if it is whole and of a kind that runs no code. */
export function safeUrl(address) {
  try {
    const url = new URL(address);
    return ["http:", "https:", "mailto:", "tel:", "sms:"].includes(url.protocol) ? url : null;
  } catch {
    return null;
  }
}

/** Makes a link, or only its content if the address is missing or unsafe. */
export function link(address, content, attributes = {}) {
  const url = safeUrl(address);
  if (!url) return h("span", { class: attributes.class }, content);
  // The chat follows the visitor within the site, but could not follow them out of it.
  const leaves = url.protocol.startsWith("http") && url.origin !== location.origin;
  const target = leaves ? { target: "_blank", rel: "noopener noreferrer" } : {};
  return h("a", { href: url.href, ...target, ...attributes }, content);
}

/** Gives an element these children. Those that it has already stay in place, and keep the focus. */
export function setChildren(parent, children) {
  for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/** Makes an element's content equal to `nodes`. A link that stays can be clicked meanwhile. */
export function morph(parent, nodes) {
  const kind = (node) => [node.nodeName, node.className, node.href].join();
  nodes.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (kind(old) !== kind(node)) old.replaceWith(node);
    else if (old instanceof Element) morph(old, [...node.childNodes]);
    else if (old.data !== node.data) old.data = node.data;
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}
