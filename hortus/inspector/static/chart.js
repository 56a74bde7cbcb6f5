// A small chart. The plot stretches to its box, so its labels are HTML and its strokes do not scale.
import { h, svg } from "./dom.js";
import { number, whole } from "./format.js";

const SIDE = 1000;

export function extent(values) {
  const [low, high] = values.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);
  return low <= high ? [low, high] : [0, 0];
}

/** From a value to its share of the way from `low` to `high`. */
export function scale([low, high], isLog = false) {
  const place = isLog ? Math.log : (value) => value;
  return (value) => (low === high ? 0.5 : (place(value) - place(low)) / (place(high) - place(low)));
}

/**
 * series: a list of { points: [[x, y]], style }, where style is "first", "second" or "dots". A null y is a gap.
 * With `mayBeLog`, positive values that span three orders of magnitude get a logarithmic axis.
 */
export class Chart {
  constructor(title, series, { unit, mayBeLog = false, onPick } = {}) {
    const points = series.flatMap((each) => each.points);
    const xs = extent(points.map(([x]) => x));
    const ys = extent(points.map(([, y]) => y).filter((y) => y !== null));
    const isLog = mayBeLog && ys[0] > 0 && ys[1] / ys[0] >= 1000;
    const up = scale(ys, isLog);
    this.across = scale(xs);

    const place = ([x, y]) => `${(SIDE * this.across(x)).toFixed(1)} ${(SIDE * (1 - up(y))).toFixed(1)}`;
    this.cursor = svg("path.cursor");
    this.reading = h("strong");
    const description = `${title}: between ${number(ys[0])} and ${number(ys[1])}`;
    const plot = svg(
      "svg",
      { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", role: "img", "aria-label": description },
      svg("path.grid", { d: [0, SIDE / 2, SIDE].map((y) => `M0 ${y}H${SIDE}`).join("") }),
      series.map((each) => svg(`path.${each.style}`, { d: outline(each, place) })),
      this.cursor,
    );
    if (onPick) {
      plot.classList.add("pickable");
      plot.onclick = ({ clientX }) => {
        const { left, width } = plot.getBoundingClientRect();
        onPick(Math.round(xs[0] + ((clientX - left) / width) * (xs[1] - xs[0])));
      };
    }
    this.element = h(
      "figure.chart",
      h("figcaption", h("span", title, isLog && " (log scale)"), this.reading),
      h("div.axis.up", h("span", number(ys[1], 3)), h("span", number(ys[0], 3))),
      plot,
      h("div.axis", h("span", `${unit} ${whole(xs[0])}`), h("span", whole(xs[1]))),
    );
  }

  mark(x, reading) {
    this.cursor.setAttribute("d", `M${SIDE * Math.min(this.across(x), 1)} 0V${SIDE}`);
    this.reading.textContent = reading;
  }
}

function outline({ points, style }, place) {
  const startsAnew = (i) => style === "dots" || (points[i - 1]?.[1] ?? null) === null;
  // A line of no length is drawn as a dot.
  return points
    .map((point, i) => (point[1] === null ? "" : startsAnew(i) ? `M${place(point)}h0` : `L${place(point)}`))
    .join("");
}
