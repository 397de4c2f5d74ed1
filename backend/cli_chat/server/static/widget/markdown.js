// Markdown to DOM nodes: the part of it that replies use.

import { h, link } from "./dom.js";
import { decodeEntity } from "./entities.js";

const MAX_NESTING = 8;
const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>[^`].*?)\k<ticks>/,
    /\*\*(?<bold>[^\s*].*?|\*[^\s*].*?)\*\*(?!\*)/,
    /(?<!\w)__(?<underscored>[^\s_].*?)__(?!\w)/,
    /~~(?<struck>[^\s~].*?)~~/,
    /(?<![\w*\\])(?<mark>[*_])(?<italic>[^\s*_](?:.*?[^\s*_\\])??)\k<mark>(?![\w*])/,
    /!?\[(?<label>[^[\]\n]*)\]\((?<target>(?:[^\s()]|\([^\s()]*\))+)(?: "[^"\n]*")?\)/,
    / ?\[(?<cited>\d{1,3}(?:, ?\d{1,3})*)\]/,
    /<(?<bracketed>https?:\/\/[^\s<>]+)>/,
    /(?<url>https?:\/\/(?:[^\s<>()[\]"]|\([^\s<>()]*\))+(?<![.,;:!?'*»”。]))/,
    /(?<![\w.+-])(?<email>[\w.+-]+@[\w-]+(?:\.[\w-]+)+)/,
    /&(?<entity>#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z]\w{1,7});/,
    /(?<newline><[bB][rR] ?\/?>\n?|\n)/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);
export const FENCE = /^\s*(`{3,}|~{3,})[^`]*$/;
const HEADING = /^#{1,6} +/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+•]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;

function withPhoneLinks(text, [phone, ...others]) {
  if (!phone) return [text];
  return text.split(phone.label).flatMap((piece, index) => [
    ...(index ? [link(phone.url, phone.label)] : []),
    ...withPhoneLinks(piece, others),
  ]);
}

/** Renders Markdown. `cite` turns a citation's number into a node, and `phones` become links. */
export function markdown(text, { cite = () => null, phones = [] } = {}) {
  function inline(text, inLink = false) {
    const nodes = [];
    const plain = (piece) => (inLink ? piece : withPhoneLinks(piece, phones));
    let end = 0;
    for (const match of text.matchAll(INLINE)) {
      nodes.push(plain(text.slice(end, match.index)), span(match, inLink));
      end = match.index + match[0].length;
    }
    return [...nodes, plain(text.slice(end))].flat();
  }

  function span({ 0: whole, groups: found }, inLink) {
    if (found.escaped) return found.escaped;
    if (found.newline) return h("br");
    if (found.code) return h("code", {}, found.code);
    if (found.entity) return decodeEntity(found.entity) ?? whole;
    const bold = found.bold ?? found.underscored;
    if (bold) return h("strong", {}, inline(bold, inLink));
    if (found.struck) return h("del", {}, inline(found.struck, inLink));
    if (found.italic) return h("em", {}, inline(found.italic, inLink));
    if (inLink) return whole;
    // An image becomes a link too: to load it would tell its host of the visitor.
    if (found.target) return link(found.target, inline(found.label || found.target, true));
    if (found.email) return link(`mailto:${found.email}`, found.email);
    if (found.cited) {
      const marks = found.cited.split(",").map((number) => cite(Number(number)));
      return marks.every((mark) => mark instanceof Node) ? marks : whole;
    }
    const url = found.url ?? found.bracketed;
    return link(url, url.replace(/^https?:\/\/|\/?[?#].*|\/$/g, ""));
  }

  function blocks(lines, depth) {
    if (depth > MAX_NESTING) return [h("p", {}, lines.join(" "))];
    let at = 0;
    const takeWhile = (test) => {
      const start = at;
      while (at < lines.length && test(lines[at])) at++;
      return lines.slice(start, at);
    };
    const atTable = () => lines[at].includes("|") && TABLE_RULE.test(lines[at + 1] ?? "");
    const atBlock = () =>
      [FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(lines[at])) || atTable();

    function code() {
      const fence = lines[at++].match(FENCE)[1];
      const body = takeWhile((line) => !line.trim().startsWith(fence));
      at++;
      return h("pre", {}, h("code", {}, body.join("\n")));
    }

    function quote() {
      const body = takeWhile((line) => QUOTE.test(line)).map((line) => line.replace(QUOTE, ""));
      return h("blockquote", {}, blocks(body, depth + 1));
    }

    function list() {
      const [, , start] = lines[at].match(ITEM);
      const element = h(start ? "ol" : "ul", { start });
      for (let item; (item = lines[at]?.match(ITEM)) && !item[2] === !start; ) {
        const [marker, indent] = item;
        const first = lines[at++].slice(marker.length);
        const rest = takeWhile((line) => !line.trim() || line.startsWith(`${indent}  `));
        const margin = new RegExp(`^ {0,${marker.length}}`);
        const body = [first, ...rest.map((line) => line.replace(margin, ""))];
        element.append(h("li", {}, blocks(body, depth + 1)));
      }
      return element;
    }

    function table() {
      const row = (line, tag) => {
        const cells = line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/);
        return h("tr", {}, cells.map((cell) => h(tag, {}, inline(cell.trim()))));
      };
      const head = row(lines[at], "th");
      at += 2;
      const body = takeWhile((line) => line.includes("|")).map((line) => row(line, "td"));
      return h("div", { class: "table" }, h("div", { tabindex: 0 }, h("table", {}, head, body)));
    }

    function block() {
      const line = lines[at];
      if (FENCE.test(line)) return code();
      if (QUOTE.test(line)) return quote();
      if (ITEM.test(line) && !RULE.test(line)) return list();
      if (atTable()) return table();
      at++;
      if (!line.trim()) return null;
      if (RULE.test(line)) return h("hr");
      if (HEADING.test(line)) return h("h3", {}, inline(line.replace(HEADING, "")));
      const rest = takeWhile((next) => next.trim() && !atBlock());
      return h("p", {}, inline([line, ...rest].join("\n")));
    }

    const nodes = [];
    while (at < lines.length) nodes.push(block());
    return nodes.filter(Boolean);
  }

  return blocks(text.split(/\r?\n/), 0);
}
