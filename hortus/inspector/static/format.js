// Numbers and values, as a person reads them.

export const NONE = "–";

export const whole = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export function number(value, digits = 4) {
  if (value === null || value === undefined) return NONE;
  const size = Math.abs(value);
  if (size >= 1e9 || (size && size < 1e-3)) return value.toExponential(Math.min(digits, 4) - 2);
  if (size >= 10 ** digits) return whole(Math.round(value));
  return value.toLocaleString("en", { maximumSignificantDigits: digits });
}

export const dollars = (usd) => (usd ? `$${usd.toFixed(usd < 0.01 ? 5 : 2)}` : NONE);

export function bytes(count) {
  if (!count) return NONE;
  const power = Math.min(Math.floor(Math.log10(count) / 3), 4);
  return `${number(count / 1000 ** power, 3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(ms) {
  if (ms < 1000) return `${number(ms, 3)} ms`;
  return ms < 120_000 ? `${number(ms / 1000, 3)} s` : `${number(ms / 60_000, 3)} min`;
}

export const words = (name) => name.replaceAll("_", " ");

/** A command to paste. `storeOptions` leads it to the store that the inspector shows. */
export const commandLine = (parts, storeOptions) => `hortus ${parts.map(String).map(quoted).join(" ")}${storeOptions}`;

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
