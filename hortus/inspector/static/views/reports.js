// How a driven run stands: a solve's convergence, a sim's comparison, or any other's own words.
import { Chart, extent, scale } from "../chart.js";
import { h, svg } from "../dom.js";
import { NONE, counted, dollars, number, whole } from "../format.js";
import { badge, block, card, facts, muted, note, runLink, table } from "../parts.js";

const MOST_EPISODES = 1000;

export function report(kind, { fields, text }) {
  if (kind === "solve") return [solution(fields), convergence(fields)];
  if (kind === "sim") return [comparison(fields), episodes(fields)];
  return card("Report", block(text));
}

const solution = (found) =>
  card(
    "Solution",
    h("p.lead", found.message),
    facts({
      Objective: number(found.objective, 10),
      Violation:
        found.x && found.constraints && `${number(found.max_violation, 3)}${found.feasible ? "" : " (not feasible)"}`,
      Points: whole(found.points),
      Failed: found.failed && whole(found.failed),
      Reused: found.reused && whole(found.reused),
      Method: found.method,
    }),
    found.x && block(`x = [${found.x.join(", ")}]`),
    found.first_failure && note("The first failure: ", found.first_failure),
  );

function convergence({ steps, constraints }) {
  if (!steps.length) return null;
  const series = (field, style) => ({ style, points: steps.map((step) => [step.point, step[field]]) });
  const chart = (title, ...all) => new Chart(title, all, { unit: "point", mayBeLog: true }).element;
  return card(
    "Convergence",
    h(
      "div.charts.tall",
      chart("objective", series("objective", "dots"), series("best", "first")),
      constraints > 0 && chart("violation", series("violation", "dots")),
    ),
    muted("Each dot is a point that was evaluated. The line is the best feasible one so far."),
  );
}

const span = (interval) => (interval ? `${number(interval[0], 3)} to ${number(interval[1], 3)}` : NONE);

function comparison({ summary, episodes: ended, cost_usd: cost }) {
  if (!summary.length) return card("Comparison", muted("No episode has ended yet."));
  const across = scale(extent(summary.flatMap((row) => row.ci95 ?? [row.mean_reward])));
  const against = ({ difference, difference_ci95: interval }) =>
    difference === null
      ? NONE
      : [`${difference > 0 ? "+" : ""}${number(difference, 3)} `, h("span.muted", `(${span(interval)})`)];
  const rows = summary.map((row, i) => [
    row.simulation !== summary[i - 1]?.simulation && h("strong", row.simulation),
    h("code", row.policy_uri),
    whole(row.episodes),
    number(row.mean_reward, 3),
    whisker(row, across),
    span(row.ci95),
    against(row),
  ]);
  return card(
    "Comparison",
    table(["Simulation", "Policy", "#Episodes", "#Mean reward", "", "#95% interval", "#Against the first"], rows),
    muted(
      `From ${counted(ended.length, "episode")}${cost ? `, which cost ${dollars(cost)}` : ""}. Differences are taken seed by seed.`,
    ),
  );
}

function whisker({ mean_reward: mean, ci95, difference }, across) {
  const [low, high, middle] = [...(ci95 ?? [mean, mean]), mean].map((value) => `${100 * across(value)}%`);
  return svg(
    `svg.whisker.${difference === null ? "first" : "second"}`,
    { "aria-hidden": "true" },
    svg("line", { x1: low, x2: high, y1: 8, y2: 8 }),
    svg("circle", { cx: middle, cy: 8, r: 4 }),
  );
}

function episodes({ episodes: ended }) {
  const rows = ended
    .slice(0, MOST_EPISODES)
    .map((each) => [
      runLink(each.run),
      each.simulation,
      h("code", each.policy_uri),
      badge(each.status),
      each.seed,
      number(each.reward),
    ]);
  return (
    ended.length > 0 &&
    card(
      "Episodes",
      h("div.limited", table(["Run", "Simulation", "Policy", "Status", "#Seed", "#Reward"], rows)),
      ended.length > rows.length && muted(`These are the first ${whole(rows.length)}. The list of runs has them all.`),
    )
  );
}
