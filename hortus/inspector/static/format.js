// Numbers and values, as a person reads them.
import { isLong } from "./json.js";

export const NONE = "–";
const USUAL_DIGITS = 5;
const MOST_DIGITS = 13; // Beyond this, numbers differ only by the errors of arithmetic.

export const whole = (value) => (isLong(value) ? BigInt(value.rawJSON) : value).toLocaleString("en");

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** To that many significant digits. An integer is exact. */
export function number(value, digits = USUAL_DIGITS) {
  if (value === null || value === undefined) return NONE;
  if (isLong(value) || Number.isSafeInteger(value)) return whole(value || 0);
  const size = Math.abs(value);
  if (size >= 1e15 || size < 1e-4) return Number(value.toPrecision(digits)).toExponential();
  if (size >= 10 ** digits) return value.toLocaleString("en", { maximumFractionDigits: 1 });
  return value.toLocaleString("en", { maximumSignificantDigits: digits });
}

/** Like `number`, with as many digits as it takes for these values to look different if they are. */
export function tellingApart(values, digits = USUAL_DIGITS) {
  const looks = (count) => new Set(values.map((value) => number(value, count))).size;
  const wanted = looks(MOST_DIGITS);
  while (looks(digits) < wanted && digits < MOST_DIGITS) digits++;
  return (value) => number(value, digits);
}

export function dollars(usd) {
  if (!usd) return NONE;
  const maximumFractionDigits = Math.min(Math.max(2, 3 - Math.floor(Math.log10(usd))), 12);
  return `$${usd.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits })}`;
}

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
