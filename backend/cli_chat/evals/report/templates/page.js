"use strict";

const PAGE = 100;
const byId = (id) => document.getElementById(id);
const { broken, items, passages } = JSON.parse(byId("data").textContent);
const filters = { group: "", stage: "", cell: "" };
const filterButtons = document.querySelectorAll("[data-filter]");
let matching = items;

// Strings become text nodes: nothing in a report is ever parsed as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter(Boolean));
  return made;
}

function definitions(className, entries) {
  const pairs = entries.map(([name, value]) =>
    element("div", "", element("dt", "", name), element("dd", "", value)),
  );
  return entries.length ? element("dl", className, pairs) : null;
}

// A node is text, or a tag followed by its children. The tags come from a Markdown parser.
function fromNode(node) {
  return typeof node === "string" ? node : element(node[0], "", node.slice(1).map(fromNode));
}

function textOf(node) {
  return typeof node === "string" ? node : node.slice(1).map(textOf).join("");
}

function rendered(nodes, className = "answer") {
  return element("div", className, nodes.map(fromNode));
}

function brokenCard({ title, tone, question, reasons, diffs, reply }) {
  return element(
    "article",
    `card broken ${tone}`,
    element("h2", "", element("span", "badge", title), " ", question),
    reasons.map((reason) => element("p", "reason", reason)),
    diffs.map((diff) => rendered(diff, "diff")),
    reply.length > 0 && rendered(reply),
  );
}

function passage([number, cited]) {
  const [page, heading, text, url] = passages[number];
  const name = element(url ? "a" : "span", "page", page);
  if (url) Object.assign(name, { href: url, target: "_blank", rel: "noreferrer" });
  return element(
    "li",
    "",
    name,
    heading && ` ${heading} `,
    cited && element("span", "badge", "cited"),
    element("p", "", text),
  );
}

function side({ title, outcome, tone, reply, reasons, facts, sources }) {
  return element(
    "section",
    "side",
    element("h3", "", title, outcome && element("span", `badge ${tone}`, outcome)),
    rendered(reply),
    reasons.map((reason) => element("p", "reason", reason)),
    definitions("facts", Object.entries(facts)),
    sources.length > 0 &&
      element(
        "details",
        "passages",
        element("summary", "", `Passages (${sources.length})`),
        element("ol", "", sources.map(passage)),
      ),
  );
}

function opened(item) {
  const expected = definitions("expected", item.expected.map(([name, nodes]) => [name, rendered(nodes)]));
  const history = item.history.map(([role, nodes]) => [role, rendered(nodes)]);
  const alone = item.sides.length === 1;
  return element(
    "div",
    "opened",
    definitions("history", history.length ? [...history, ["user", item.query]] : []),
    !alone && expected,
    item.diff.length > 0 && rendered(item.diff, "diff"),
    element("div", "sides", alone && element("section", "side", expected), item.sides.map(side)),
  );
}

function row(item) {
  const summary = element(
    "summary",
    "",
    element("span", `badge ${item.tone}`, item.group),
    element("span", "query", item.query),
    element("span", "remark", item.remark),
    element("span", "id", item.id),
  );
  const made = element("details", "item", summary);
  made.addEventListener("toggle", () => made.append(opened(item)), { once: true });
  return made;
}

function searchable(item) {
  item.text ??= [
    item.id,
    item.query,
    item.remark,
    ...item.expected.map(([, nodes]) => nodes.map(textOf).join(" ")),
    ...item.sides.map(({ reply }) => reply.map(textOf).join(" ")),
  ]
    .join("\n")
    .toLowerCase();
  return item.text;
}

function showMore() {
  const list = byId("list");
  list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(row));
  const [shown, all] = [list.children.length, matching.length].map((n) => n.toLocaleString("en"));
  byId("shown").textContent = matching.length ? `Showing ${shown} of ${all}` : "Nothing matches.";
  byId("more").hidden = shown === all;
}

function applyFilters() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  matching = items.filter(
    (item) =>
      (!filters.group || item.group === filters.group) &&
      (!filters.stage || item.stage === filters.stage) &&
      (!filters.cell || item.cells.includes(filters.cell)) &&
      words.every((word) => searchable(item).includes(word)),
  );
  for (const button of filterButtons) {
    button.setAttribute("aria-pressed", filters[button.dataset.filter] === button.value);
  }
  byId("narrowed").textContent = filters.cell || (filters.stage && `Stage: ${filters.stage}`);
  byId("narrowed").hidden = !byId("narrowed").textContent;
  byId("list").replaceChildren();
  showMore();
}

for (const button of filterButtons) {
  button.addEventListener("click", () => {
    const name = button.dataset.filter;
    const value = filters[name] === button.value ? "" : button.value;
    // A click on a chart promises the items that it counts, so it replaces other filters.
    const isChart = name !== "group";
    if (isChart) {
      Object.assign(filters, { group: "", stage: "", cell: "" });
      byId("search").value = "";
    }
    filters[name] = value;
    applyFilters();
    if (isChart && value) byId("items").scrollIntoView({ block: "nearest" });
  });
}
byId("narrowed").addEventListener("click", () => {
  Object.assign(filters, { stage: "", cell: "" });
  applyFilters();
});
byId("search").addEventListener("input", applyFilters);
byId("more").addEventListener("click", showMore);
byId("broken")?.append(...broken.map(brokenCard));
applyFilters();
