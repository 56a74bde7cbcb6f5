// Reading JSON without rounding. An integer that a number cannot hold stays as it was written.

const MAY_HAVE_LONG = /(?<![\d.])\d{16}/;

const keepLong = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
    ? JSON.rawJSON(context.source)
    : value;

/** A reviver makes parsing several times slower, so it is used only where it may matter. */
export const parse = (text) => JSON.parse(text, MAY_HAVE_LONG.test(text) ? keepLong : undefined);

export const isLong = (value) => JSON.isRawJSON?.(value) ?? false;

/** The nearest number, for drawing and comparing. */
export const approximate = (value) => (isLong(value) ? Number(value.rawJSON) : value);
