// The metrics of one run, or of two on the same axes.
import { coalesced, get } from "./api.js";
import { Chart } from "./chart.js";
import { fill, h } from "./dom.js";
import { tellingApart, whole, words } from "./format.js";
import { muted, note } from "./parts.js";

export class MetricsPanel {
  element = h("section.card", { hidden: true });
  charts = new Map();

  constructor(names, onPick) {
    Object.assign(this, { names, onPick });
  }

  /** The server samples for a moment at a time, so a long run's charts grow as they come. */
  load = coalesced(async () => {
    const all = await Promise.all(this.names.map((run) => get("metrics", { run })));
    this.draw(all.map((samples) => (samples.note ? { ticks: [], metrics: [], stride: 1, failures: {} } : samples)));
    if (all.some((samples) => samples.complete === false)) this.load();
  });

  draw(all) {
    const names = new Set(all.flatMap(({ metrics }) => metrics.flatMap(Object.keys)));
    const chart = (name) => {
      const series = all.map(({ ticks, metrics }, side) => ({
        name: all.length > 1 ? this.names[side] : words(name),
        style: side ? "second" : "first",
        points: ticks.map((tick, i) => [tick, metrics[i][name] ?? null]),
      }));
      return new Chart(words(name), series, { unit: "tick", onPick: this.onPick });
    };
    this.charts = new Map([...names].map((name) => [name, chart(name)]));
    const stride = Math.max(...all.map((samples) => samples.stride));
    const failures = Object.entries(Object.assign({}, ...all.map((samples) => samples.failures)));
    fill(
      this.element,
      h("h2", "Metrics"),
      h(
        "div.charts",
        [...this.charts.values()].map((each) => each.element),
      ),
      stride > 1 && muted(`The lines have one tick in ${whole(stride)}. The numbers above them are exact.`),
      failures.length > 0 && failure(failures),
    );
    this.element.hidden = !names.size && !failures.length;
    if (this.marked) this.mark(...this.marked);
  }

  /** `readings` has each run's metrics at that tick. */
  mark(tick, readings) {
    this.marked = [tick, readings];
    for (const [name, chart] of this.charts) {
      const values = readings.map((each) => each[name]);
      chart.mark(tick, values.map(tellingApart([...chart.range, ...values])).join(" · "));
    }
  }
}

function failure([[tick, why], ...others]) {
  const more = others.length ? ` and at ${whole(others.length)} more` : "";
  return note(`There are no metrics at tick ${tick}${more}. `, why);
}
