// A solve's report: its best point or its front, how it got there, and the points that failed.
import { Chart } from "../chart.js";
import { h, link } from "../dom.js";
import { NONE, number, tellingApart, whole } from "../format.js";
import { card, command, facts, muted, note, table } from "../parts.js";
import { extent, stretched } from "../scales.js";

const MOST_ROWS = 500;

export function solve(found, run) {
  const hasFront = found.objectives.length > 1;
  return [
    summary(found, run, hasFront),
    hasFront ? front(found) : [found.x && h("div.columns", variables(found), constraints(found)), convergence(found)],
    failures(found, run),
  ];
}

const exact = (value, digits = 8) => (typeof value === "string" ? value : number(value, digits));

const rowsOf = (columns, rows) => [
  h("div.limited", table(columns, rows.slice(0, MOST_ROWS))),
  rows.length > MOST_ROWS && muted(`These are the first ${MOST_ROWS} of ${whole(rows.length)}.`),
];

function summary(found, run, hasFront) {
  const [{ name, sense }] = found.objectives;
  const hasPoint = found.x && !hasFront;
  const more = found.higher_budget && command(["resume", run, `budget=${found.higher_budget}`]);
  return card(
    "Solution",
    h("p.lead", found.message),
    facts({
      [`${sense} ${name}`]: hasPoint && number(found.objective, 10),
      Violation:
        hasPoint && found.has_constraints && number(found.max_violation, 3) + (found.feasible ? "" : " (not feasible)"),
      Points: whole(found.points) + (found.budget ? ` of ${whole(found.budget)}` : ""),
      Failed: found.failed && whole(found.failed),
      Reused: found.reused && whole(found.reused),
      Method: found.method,
    }),
    found.noise && note(`The outputs are noisy, by about ${number(found.noise, 1)} of their size.`),
    more && h("div.split", muted("It has spent its budget. Go on with more, such as:"), more),
  );
}

function variables({ variables: values, bounds, idle, outputs }) {
  const rows = Object.entries(values).map(([name, value]) => [
    [h("code", name), idle.includes(name) && [" ", h("span.badge.warn", "no effect")]],
    exact(value),
    ...(bounds[name] ?? [null, null]).map((bound) => h("span.muted", exact(bound))),
  ]);
  const others = Object.entries(outputs).map(([name, value]) => [h("code", name), exact(value)]);
  return card(
    "Variables",
    rowsOf(["Variable", "#Value", "#Min", "#Max"], rows),
    others.length > 0 && rowsOf(["Other output", "#Value"], others),
  );
}

function constraints({ constraints: all }) {
  const rows = all
    .toSorted((a, b) => a.kept - b.kept)
    .map(({ constraint, value, margin, kept }) => [
      h("code", constraint),
      exact(value),
      number(margin, 3),
      h(kept ? "span.badge.good" : "span.badge.bad", kept ? "kept" : "missed"),
    ]);
  return (
    all.length > 0 &&
    card(
      "Constraints",
      rowsOf(["Constraint", "#Value", "#Margin", ""], rows),
      muted("A margin is how far the value lies inside its limit."),
    )
  );
}

function convergence({ steps, objectives: [{ name }], has_constraints: hasConstraints, objective }) {
  const judged = steps.filter((step) => step.objectives.length);
  if (!judged.length) return null;
  const dots = (isFeasible, label, value) => ({
    name: label,
    style: isFeasible ? "dots second" : "dots plain",
    points: judged
      .filter((step) => step.feasible === isFeasible)
      .map((step) => [step.point, value(step), !isFeasible && "not feasible"]),
  });
  const both = (label, value) => [dots(false, label, value), dots(true, label, value)];
  const line = { name: "best so far", style: "steps first", points: steps.map((step) => [step.point, step.best]) };
  const path = steps.map((step) => step.best).filter((best) => best !== null);
  const chart = (title, series, goal, way) =>
    new Chart(title, series, { unit: "point", scale: (values) => stretched(values, goal, way) }).element;
  const violations = hasConstraints && both("violation", (step) => step.violation);
  return card(
    "Convergence",
    h(
      "div.charts.tall",
      chart(name, [...both(name, (step) => step.objectives[0]), line], path.at(-1) ?? objective, path),
      violations && chart("violation", violations, 0, []),
    ),
    muted("Each dot is a point that was evaluated, and is grey if it is not feasible. The line is the best so far."),
  );
}

function front({ front: members, objectives, steps }) {
  if (!members.length) return card("Front", muted("No point is feasible yet."));
  const titles = objectives.map(({ name, sense }) => `${sense} ${name}`);
  const valuesOf = (member) => objectives.map(({ name }) => member.objectives[name]);
  const assignments = ({ variables: values }) =>
    Object.entries(values).map(([name, it]) => `${name} = ${exact(it, 6)}`);

  function chart([across, up]) {
    const best = members.map((each) => [valuesOf(each)[across], valuesOf(each)[up], assignments(each).join("\n")]);
    // Points that lie far from the front would squeeze it into a corner.
    const isNear = (axis) => {
      const [low, high] = extent(best.map((point) => point[axis]));
      return (point) => Math.abs(point[axis] - (low + high) / 2) <= 1.5 * (high - low);
    };
    const beaten = steps
      .filter((step) => step.feasible && !members.some((each) => each.point === step.point))
      .map((step) => [step.objectives[across], step.objectives[up], `point ${step.point}, not on the front`]);
    const series = [
      { name: objectives[up].name, style: "dots plain", points: beaten.filter(isNear(0)).filter(isNear(1)) },
      { name: objectives[up].name, style: "dots first", points: best },
    ];
    return new Chart(`${titles[up]} against ${titles[across]}`, series, { unit: objectives[across].name }).element;
  }

  const pairs = objectives.flatMap((_, across) => objectives.map((_, up) => [across, up])).filter(([a, b]) => a < b);
  const names = Object.keys(members[0].variables);
  const formats = objectives.map((_, i) => tellingApart(members.map((each) => valuesOf(each)[i])));
  const rows = members.map((each) => [
    whole(each.point),
    ...valuesOf(each).map((value, i) => h("strong", formats[i](value))),
    ...names.map((name) => exact(each.variables[name], 6)),
    each.constraints.length ? number(Math.min(...each.constraints.map(({ margin }) => margin)), 3) : NONE,
  ]);
  return card(
    "Front",
    h("div.charts.tall", pairs.map(chart)),
    muted("No feasible point beats a green one in every objective. The grey ones are the feasible points nearby."),
    rowsOf(["Point", ...[...titles, ...names].map((name) => h("span.number", name)), "#Least margin"], rows),
  );
}

function failures({ failures: listed, failure_count: count }, run) {
  const rows = listed.map(({ point, variables: values, why, request_id: id }) => [
    link("/decision", { id }, whole(point)),
    h(
      "code",
      Object.entries(values)
        .map(([name, value]) => `${name} = ${exact(value)}`)
        .join(", "),
    ),
    h("span.said", why),
  ]);
  return (
    count > 0 &&
    card(
      "Failed points",
      rowsOf(["Point", "Variables", "Why"], rows),
      count > listed.length && muted(`These are the first ${listed.length} of ${whole(count)}.`),
      h("div.split", muted("If the cause has passed:"), command(["resume", run, "--retry-failed"])),
    )
  );
}
