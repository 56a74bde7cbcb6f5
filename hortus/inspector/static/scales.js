// Scales. `place(value)` is a value's share of the way along an axis, and `marks` are the values to label.

const SHARES = [0, 0.25, 0.5, 0.75, 1];
const WIDEST_JUMP = Math.log(10);
const MOST_LINEAR_SPREAD = 20;

export function extent(values) {
  const [low, high] = values.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);
  return low <= high ? [low, high] : [0, 0];
}

export function linear(values) {
  const [low, high] = extent(values);
  return { place: (value) => (low === high ? 0.5 : (value - low) / (high - low)), marks: [...new Set([low, high])] };
}

/**
 * A scale on which the way of the `path` to the `goal` can be seen, whatever the signs and however far out other
 * `values` lie. It is linear if that will do. Otherwise it is logarithmic in the distance from the goal, and no
 * empty stretch gets more room than one power of ten. It places only the given values.
 */
export function stretched(values, goal, path) {
  const distances = (some) => sorted(some.map((value) => Math.abs(value - goal))).filter(Boolean);
  const gaps = [distances(path), distances(values)].find((each) => each.length > 1) ?? [];
  const width = Math.max(gaps[Math.floor((gaps.length - 1) / 2)] ?? Infinity, 1e-6 * Math.abs(goal));
  const knots = sorted(values);
  if (!(knots.at(-1) - knots[0] > MOST_LINEAR_SPREAD * width)) return linear(values);

  const bent = knots.map((value) => Math.asinh((value - goal) / width));
  let length = 0;
  const along = bent.map((here, i) => (length += i && Math.min(here - bent[i - 1] || 0, WIDEST_JUMP)));
  const places = new Map(knots.map((value, i) => [value, along[i] / length]));
  const place = (value) => places.get(value);
  const nearest = (share) => knots.reduce((a, b) => (Math.abs(place(b) - share) < Math.abs(place(a) - share) ? b : a));
  const isClear = (value, i, all) => [0, all.length - 1].includes(i) || Math.abs(place(value) - SHARES[i]) < 0.09;
  return { place, marks: SHARES.map(nearest).filter(isClear), isStretched: true };
}

const sorted = (values) => [...new Set(values)].sort((a, b) => a - b);
