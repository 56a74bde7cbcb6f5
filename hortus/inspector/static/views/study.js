// A study's report: what to beware of, each metric by condition, and the grid of its episodes.
import { url } from "../api.js";
import { h, link, svg } from "../dom.js";
import { NONE, counted, dollars, number, tellingApart, whole, words } from "../format.js";
import { card, facts, muted, note, table, toneOf } from "../parts.js";
import { linear } from "../scales.js";

const MOST_CONDITIONS = 200;
const MOST_POLICIES = 6;
const MOST_SEEDS = 100;

export function study(found) {
  const { warnings, holds, groups, metrics, is_complete: isComplete } = found;
  const shown = groups.slice(0, MOST_CONDITIONS);
  return [
    warnings.map((text) => note(text)),
    holds.map(({ run, kind, message }) => note(link("/holds", {}, `${run} is held`), ` (${words(kind)}): ${message}`)),
    grid(found, shown),
    metrics.map((metric) => comparison(metric, shown)),
    !isComplete && muted("Working out the world's metrics…"),
  ];
}

const label = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const keysOf = ([{ conditions }]) => conditions.map(([key]) => h("span", key));
const valuesOf = ({ conditions }) => conditions.map(([, value]) => h("code", label(value)));

function grid({ groups, policies, cost_usd: cost, prefix }, shown) {
  const cells = groups.flatMap((group) => group.cells);
  const listed = (values) => Object.entries(values).map(([name, value]) => `${name}: ${number(value)}`);
  const chip = ({ seed, run, status, values }) =>
    h(
      `${run ? "a" : "span"}.badge.${toneOf(status)}`,
      { href: run && url("/run", { name: run }), title: listed(values).join("\n") },
      label(seed),
      status !== "finished" && ` ${words(status)}`,
    );
  const rows = shown.map((group) => [...valuesOf(group), h("div.seeds", group.cells.slice(0, MOST_SEEDS).map(chip))]);
  const isCut = shown.length < groups.length || shown.some((group) => group.cells.length > MOST_SEEDS);
  return card(
    "Grid",
    facts({
      Conditions: whole(groups.length),
      Episodes: `${whole(cells.filter((cell) => cell.status === "finished").length)} of ${whole(cells.length)} finished`,
      Policy: policies.slice(0, MOST_POLICIES).join(", ") + (policies.length > MOST_POLICIES ? " and more" : ""),
      "Cost of all episodes": cost && dollars(cost),
    }),
    h("div.limited", table([...keysOf(groups), "Episodes, by seed"], rows)),
    isCut &&
      muted("Not all fit on this page. ", link("/", { find: prefix }, "The list of runs"), " has every episode."),
  );
}

function comparison({ name, rows: estimates }, groups) {
  const rows = estimates.slice(0, groups.length);
  const ends = (value, interval) => [value, ...(interval ?? [])].filter((each) => each !== null);
  const means = rows.flatMap((row) => ends(row.mean, row.ci95));
  const gaps = rows.flatMap((row) => ends(row.difference, row.difference_ci95));
  const [mean, gap] = [tellingApart(means), tellingApart(gaps, 3)];
  const across = linear(means);
  const span = (interval, format) => (interval ? interval.map(format).join(" to ") : NONE);
  const against = ({ difference, difference_ci95: interval }) =>
    difference === null
      ? NONE
      : [`${difference > 0 ? "+" : ""}${gap(difference)} `, interval && h("span.muted", `(${span(interval, gap)})`)];
  const line = (row, i) => [
    ...valuesOf(groups[i]),
    counts(row, groups[i]),
    h("strong", mean(row.mean)),
    row.mean !== null && whisker(row, across),
    span(row.ci95, mean),
    against(row),
  ];
  return h(
    "section.card.metric",
    h("h2", name),
    table(
      [...keysOf(groups), "#Episodes", "#Mean", "", "#95% interval", "#Against the first, by seed"],
      rows.map(line),
    ),
  );
}

/** A mean that lacks episodes, or has some that were cut short, must not pass for a whole one. */
function counts({ episodes }, { cells }) {
  const cut = cells.filter((cell) => cell.status === "cut_short").length;
  return [
    episodes < cells.length ? h("span.badge.warn", `${whole(episodes)} of ${whole(cells.length)}`) : whole(episodes),
    cut > 0 && [" ", h("span.badge.warn", { title: counted(cut, "episode") }, `${whole(cut)} cut short`)],
  ];
}

function whisker({ mean, ci95, difference }, across) {
  const [low, high, middle] = [...(ci95 ?? [mean, mean]), mean].map((value) => `${100 * across.place(value)}%`);
  return svg(
    `svg.whisker.${difference === null ? "first" : "second"}`,
    { "aria-hidden": "true" },
    svg("line", { x1: low, x2: high, y1: 8, y2: 8 }),
    svg("circle", { cx: middle, cy: 8, r: 4 }),
  );
}
