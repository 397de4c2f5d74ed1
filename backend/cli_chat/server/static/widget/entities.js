// HTML entities. The browser's own parser is out of reach on a page that requires Trusted Types.

// In the order of their code points, from 160.
const LATIN_1 = `
  nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn
  sup2 sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave
  Aacute Acirc Atilde Auml Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml
  ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml Yacute THORN
  szlig agrave aacute acirc atilde auml aring aelig ccedil egrave eacute ecirc euml igrave
  iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash ugrave uacute ucirc
  uuml yacute thorn yuml
`.match(/\w+/g);
const OTHER_ENTITIES = new Map(
  Object.entries({
    amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", euro: "€", trade: "™", oelig: "œ", OElig: "Œ",
    ndash: "–", mdash: "—", hellip: "…", bull: "•", minus: "−", le: "≤", ge: "≥", ne: "≠",
    lsquo: "‘", rsquo: "’", sbquo: "‚", ldquo: "“", rdquo: "”", bdquo: "„", lsaquo: "‹", rsaquo: "›",
    larr: "←", rarr: "→", check: "✓", infin: "∞", ensp: "\u2002", emsp: "\u2003", thinsp: "\u2009",
  }),
);

/** Returns the character for `amp`, `#38` or `#x26`, or undefined if there is none. */
export function decodeEntity(name) {
  if (LATIN_1.includes(name)) return String.fromCodePoint(160 + LATIN_1.indexOf(name));
  if (!name.startsWith("#")) return OTHER_ENTITIES.get(name);
  const point = Number(name.replace("#", "0"));
  return point > 0 && point <= 0x10ffff ? String.fromCodePoint(point) : undefined;
}
