// Shades of the site's colour that can be read on a light and on a dark background.

const DEFAULT_COLOUR = "#4f46e5";
const BLACK = [0, 0, 0];
const WHITE = [255, 255, 255];
// The backgrounds of a reply: --raised in styles.css.
const LIGHT_REPLY = [242, 243, 246];
const DARK_REPLY = [39, 42, 50];

/** Returns WCAG's contrast ratio. */
function contrast(one, other) {
  const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const [a, b] = [one, other].map((colour) => {
    const [red, green, blue] = colour.map((value) => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  });
  return Math.max(a / b, b / a);
}

/** Moves the colour towards black or white until it has this contrast to the background. */
function readable(colour, background, towards, ratio) {
  for (let share = 0; ; share += 0.02) {
    const mixed = colour.map((value, i) => Math.round(value + (towards[i] - value) * share));
    if (contrast(mixed, background) >= ratio) return mixed;
  }
}

/** Returns the custom properties that follow from the site's `#rgb` or `#rrggbb`. */
export function palette(colour) {
  const hex = colour ?? DEFAULT_COLOUR;
  const pairs = hex.length === 4 ? hex.replace(/\w/g, "$&$&") : hex;
  const brand = pairs.match(/\w\w/g).map((pair) => parseInt(pair, 16));
  return `.widget {
    --brand: rgb(${brand});
    --on-brand: rgb(${contrast(brand, WHITE) >= 4.5 ? WHITE : BLACK});
    --accent-light: rgb(${readable(brand, LIGHT_REPLY, BLACK, 4.6)});
    --accent-dark: rgb(${readable(brand, DARK_REPLY, WHITE, 6)});
  }`;
}
