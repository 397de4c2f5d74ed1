// Mends the end of a reply that is still coming, so that no half-written Markdown flashes by.

import { FENCE } from "./markdown.js";

const TABLE_ROW = /^\s*\|/;
const ONLY_MARKS = /^[\s#>*+•_~`\d.)-]*$/;
const OPEN_LINK = /!?\[([^[\]]*)\]\((?:[^()]|\([^()]*\)?)*$|!?\[(?![\d, ]+\])([^[\]]*)\]$/;
// The start of a link, a citation, a tag, an entity, an escape or an address.
const OPEN_TOKEN = / ?!?\[[^[\]]*$|<[^\s<>]*(?: \/?)?$|&#?\w*$|\\$|(?<![(<])https?:\S*$/;
const MARK = /\\.|https?:\/\/[^\s*]*|`+|\*\*|__|~~|[*_]/g;

export function mendPartial(text) {
  const lines = text.split("\n");
  const inCode = lines.filter((line) => FENCE.test(line)).length % 2;
  if (inCode) return text.replace(/\n\s*[`~]{1,2}$/, "");
  const last = lines.pop();
  if (FENCE.test(last)) return text;
  if (!TABLE_ROW.test(last) && !ONLY_MARKS.test(last)) {
    const whole = last.replace(OPEN_LINK, "$1$2").replace(OPEN_TOKEN, "");
    return [...lines, closeMarks(whole.replace(/[\s*_~`]+$/, ""))].join("\n");
  }
  // A table's first row is no table until the rule below it has come.
  if (TABLE_ROW.test(lines.at(-1) ?? "") && !lines.at(-2)?.includes("|")) lines.pop();
  return lines.join("\n");
}

/** Closes the emphasis and the code that a line leaves open. */
function closeMarks(line) {
  const open = [];
  for (const { 0: mark, index } of line.matchAll(MARK)) {
    const inCode = open.at(-1)?.startsWith("`");
    if (/^[\\h]/.test(mark) || (inCode && mark !== open.at(-1))) continue;
    const startsWord = !/\w/.test(line[index - 1] ?? "") && /\S/.test(line[index + mark.length]);
    if (open.includes(mark)) open.splice(open.lastIndexOf(mark), 1);
    else if (startsWord) open.push(mark);
  }
  return line + open.reverse().join("");
}
