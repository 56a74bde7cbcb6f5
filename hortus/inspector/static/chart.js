// A small chart. The plot stretches to its box, so its labels are HTML and its strokes do not scale.
// As SVG it follows the theme, and it takes the uneven scale of scales.js, which chart libraries do not offer.
import { h, svg } from "./dom.js";
import { tellingApart } from "./format.js";
import { approximate } from "./json.js";
import { extent, linear } from "./scales.js";

const SIDE = 1000;

/**
 * series: a list of { name, style, points: [[x, y, remark]] }. A null y is a gap. The style is "first" or "second"
 * for a line, which "steps" makes a staircase, or else "dots" with one of those or "bad".
 * scale: makes the vertical scale from all the values of y. unit: what x counts.
 */
export class Chart {
  cursor = svg("path.cursor");
  pointed = svg("path.pointed");
  reading = h("strong");
  tip = h("div.tip", { role: "status", hidden: true });

  constructor(title, series, { unit, scale = linear, onPick } = {}) {
    const points = series.flatMap(({ name, points }) =>
      points.map(([x, y, remark]) => ({ name, x, y, remark })).filter(({ y }) => y !== null),
    );
    const ys = points.map(({ y }) => approximate(y));
    const [across, up] = [linear(series.flatMap((each) => each.points.map(([x]) => x))), scale(ys)];
    Object.assign(this, { points, across, up, unit, range: extent(ys) });
    this.isScatter = series.every(({ style }) => style.includes("dots"));

    const [high, label] = [(y) => (SIDE * (1 - up.place(approximate(y)))).toFixed(1), tellingApart(up.marks, 3)];
    const place = (x, y) => [(SIDE * across.place(x)).toFixed(1), high(y)];
    const description = `${title}: between ${this.range.map(tellingApart(this.range)).join(" and ")}`;
    this.plot = svg(
      "svg",
      { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", role: "img", "aria-label": description },
      svg("path.grid", { d: up.marks.map((y) => `M0 ${high(y)}H${SIDE}`).join("") }),
      series.map((each) => svg(`path.${each.style.replaceAll(" ", ".")}`, { d: outline(each, place) })),
      this.cursor,
      this.pointed,
    );
    const point = (found) => {
      this.pointed.setAttribute("d", found.map(({ x, y }) => `M${place(x, y).join(" ")}h0`).join(""));
      this.describe(found);
    };
    this.plot.onpointermove = (event) => point(this.nearest(event));
    this.plot.onpointerleave = () => point([]);
    if (onPick) {
      this.plot.classList.add("pickable");
      const [first, last] = extent(across.marks);
      this.plot.onclick = (event) => onPick(Math.round(first + this.sharesAt(event)[0] * (last - first)));
    }
    const mark = (y) => {
      const text = h("span", label(y));
      text.style.top = `${high(y) / 10}%`;
      return text;
    };
    const widest = up.marks.map(label).reduce((a, b) => (b.length > a.length ? b : a));
    const [from, to] = across.marks.map(tellingApart(across.marks, 3));
    this.element = h(
      "figure.chart",
      h("figcaption", h("span", title, up.isStretched && " (uneven scale)"), this.reading),
      h("div.axis.up", { "data-widest": widest }, up.marks.map(mark)),
      h("div.plot", this.plot, this.tip),
      h("div.axis", h("span", `${unit} ${from}`), h("span", to)),
    );
  }

  mark(x, reading) {
    this.cursor.setAttribute("d", `M${SIDE * Math.min(this.across.place(x), 1)} 0V${SIDE}`);
    this.reading.textContent = reading;
  }

  sharesAt({ clientX, clientY }) {
    const { left, bottom, width, height } = this.plot.getBoundingClientRect();
    return [(clientX - left) / width, (bottom - clientY) / height];
  }

  /** Among dots it is the nearest, and on lines it is all that lie at the nearest x. */
  nearest(event) {
    const [along, above] = this.sharesAt(event);
    const distance = ({ x, y }) =>
      Math.hypot(this.across.place(x) - along, this.isScatter ? (this.up.place(approximate(y)) - above) / 3 : 0);
    const best = this.points.reduce((a, b) => (distance(b) < distance(a) ? b : a), this.points[0]);
    return this.points.filter((each) => (this.isScatter ? each === best : each.x === best.x));
  }

  describe(found) {
    this.tip.hidden = !found.length;
    if (!found.length) return;
    const [{ x, remark }] = found;
    const exact = tellingApart([...this.range, ...found.map(({ y }) => y)], 7);
    const lines = [`${this.unit} ${exact(x)}`, ...found.map(({ name, y }) => `${name}: ${exact(y)}`), remark];
    this.tip.textContent = lines.filter(Boolean).join("\n");
    const share = this.across.place(x);
    const [left, right] = share < 0.5 ? [`${100 * share}%`, ""] : ["", `${100 * (1 - share)}%`];
    Object.assign(this.tip.style, { left, right });
  }
}

function outline({ points, style }, place) {
  const piece = ([x, y], i) => {
    if (y === null) return "";
    const [across, down] = place(x, y);
    // A line of no length is drawn as a dot.
    if (style.includes("dots") || (points[i - 1]?.[1] ?? null) === null) return `M${across} ${down}h0`;
    return style.includes("steps") ? `H${across}V${down}` : `L${across} ${down}`;
  };
  return points.map(piece).join("");
}
