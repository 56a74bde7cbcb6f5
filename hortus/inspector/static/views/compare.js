// Two runs side by side, from where they part.
import { coalesced, get, query } from "../api.js";
import { fill, h, link, refresh } from "../dom.js";
import { EventList } from "../events.js";
import { actions, choice, happenings, memories, messages, said, view } from "../evidence.js";
import { NONE, counted, whole } from "../format.js";
import { MetricsPanel } from "../metrics.js";
import { block, card, empty, heading, muted, runLink, status, table } from "../parts.js";
import { follow, hasEnded } from "../run_page.js";
import { Scrubber } from "../scrubber.js";
import { WorldPanel } from "../world.js";

// The parts of an observation that can differ, each with its title and the function that shows it.
const SEEN = {
  instructions: ["Instructions", block],
  view: ["View", view],
  messages: ["Messages", messages],
  memories: ["Notes", memories],
  recent: ["Recent events", happenings],
  tools: ["Actions", actions],
};
const CAUSES = {
  observation: (agent, parts) =>
    `${agent} ${parts.join() === "instructions" ? "had other instructions" : "saw something else"}.`,
  decision: (agent) => `${agent} saw the same, and chose otherwise.`,
  outcome: (agent) => `${agent} made the same choice, with another outcome.`,
  order: () => "The same turns were applied in another order.",
  world: () => "The world, or input from outside, did something else.",
};

export async function show(page, { a, b, tick }) {
  const body = h("div.stack");
  fill(page, heading("Compare", chooser(a, b)), body);
  if (!a || !b) {
    return fill(
      body,
      empty("Choose two runs", muted("You will see the decision at which they part, and both worlds from there.")),
    );
  }
  fill(body, muted("Looking for where they part…"));
  // The runs are read first, so a change that the search has missed is noticed afterwards.
  const runs = await Promise.all([a, b].map((run) => get("run", { run })));
  let found = await get("difference", { a, b });
  const top = h("div.stack", parting(found.difference, runs), setups(found.setups, runs));
  const worlds = sideBySide(runs, Number(tick ?? found.difference?.tick));
  fill(body, top, worlds.parts);

  const update = coalesced(async () => {
    // Two events that differ go on differing, so only the end of a log needs another search.
    if ((found.difference?.cause ?? "length") === "length") found = await get("difference", { a, b });
    refresh(top, parting(found.difference, runs), setups(found.setups, runs));
    await worlds.update(found.difference?.tick);
  });
  const changed = (side) => (now) => {
    runs[side] = now;
    return update();
  };
  runs.forEach((run, side) => follow(run, changed(side)));
}

function chooser(a, b) {
  const names = h("datalist", { id: "runs" });
  let find = "";
  const suggest = coalesced(async () => {
    const played = (await get("runs", { find })).runs.filter(({ kind }) => kind === "play");
    refresh(names, ...played.map(({ run }) => h("option", { value: run })));
  });
  const oninput = ({ target }) => {
    find = target.value;
    suggest();
  };
  const field = (name, label, value) =>
    h("input", { name, value, list: "runs", placeholder: label, "aria-label": label, required: true, oninput });
  suggest();
  return h(
    "form.actions",
    { action: "/compare", autocomplete: "off" },
    field("a", "First run", a),
    field("b", "Second run", b),
    names,
    h("button", "Compare"),
  );
}

const sideName = (run, side, tick) =>
  h("div.inline", h(side ? "h2.side.second" : "h2.side.first", runLink(run.run, tick)), status(run));

/** Why a run has nothing beyond its last tick. */
function standstill(run) {
  const state = run.asleep ? "is asleep" : run.status === "running" ? "is still playing" : `is ${run.status}`;
  return `${hasEnded(run) ? "ends" : state} at tick ${whole(run.ticks)}`;
}

function parting(difference, runs) {
  const unended = runs.filter((run) => !hasEnded(run)).map((run) => ` ${run.run} ${standstill(run)}.`);
  if (!difference) {
    return h("section.card", h("p.lead", `They have the same events${unended.length ? " so far" : ""}.`, unended));
  }
  const { tick, cause, actor_id: agent, traces, events, shared_events: shared } = difference;
  const seen = cause === "observation" && traces.map((trace) => trace.observation);
  const differs = (part) => JSON.stringify(seen[0][part]) !== JSON.stringify(seen[1][part]);
  const parts = seen ? Object.keys(SEEN).filter(differs) : [];
  const account = (run, side) => {
    const [trace, event] = [traces[side], events[side]];
    const shown = (part) => (seen[side][part]?.length === 0 ? muted("None.") : SEEN[part][1](seen[side][part]));
    const nothing = hasEnded(run) ? "Its log ends here." : "It has not played this yet.";
    return h(
      "div.stack.tight",
      sideName(run, side, tick),
      parts.map((part) => [h("h3", SEEN[part][0]), shown(part)]),
      trace?.decision && choice(trace.decision),
      event ? happenings(trace?.events ?? [event]) : muted(nothing),
      trace && link("/decision", { id: trace.request_id }, "Open the decision"),
    );
  };
  const [shorter, count] = [runs[events.indexOf(null)], counted(shared, "shared event")];
  const why = shorter ? `${shorter.run} ends there.` : CAUSES[cause](agent, parts);
  const lead =
    shorter && !hasEnded(shorter)
      ? `They are the same so far, with ${count}. ${shorter.run} ${standstill(shorter)}.`
      : `They part at tick ${whole(tick)}, after ${count}. ${why}`;
  return h("section.card", h("p.lead", lead), h("div.columns", runs.map(account)));
}

function setups(differences, runs) {
  const cell = (value) => (value === null ? NONE : typeof value === "string" ? h("span.said", value) : said(value));
  const rows = differences.map(([name, ...values]) => [h("span.muted", name), ...values.map(cell)]);
  const sides = runs.map((run, side) => h(side ? "span.side.second" : "span.side.first", run.run));
  return rows.length > 0 && card("How their setups differ", table(["", ...sides], rows));
}

/** `runs` is kept up to date by the caller. */
function sideBySide(runs, first) {
  const sides = runs.map((run) => ({
    name: h("div"),
    world: new WorldPanel(run),
    events: new EventList(run.run),
    ending: muted(),
  }));
  const metrics = new MetricsPanel(
    runs.map((run) => run.run),
    (tick) => scrubber.seek(tick),
  );

  async function showSide(side, tick, glideMs) {
    const [run, { name, world, events, ending }] = [runs[side], sides[side]];
    const own = Math.min(tick, run.ticks);
    refresh(name, sideName(run, side));
    const [readings] = await Promise.all([world.show(own, own === tick ? glideMs : 0), events.show(own)]);
    ending.textContent = own < tick ? `It ${standstill(run)}.` : "";
    return own < tick ? {} : readings;
  }
  const onTick = async (tick, glideMs) =>
    metrics.mark(tick, await Promise.all([0, 1].map((side) => showSide(side, tick, glideMs))));
  const lastTick = () => Math.max(...runs.map((run) => run.ticks));
  const scrubber = new Scrubber({ tick: first, last: lastTick(), onTick });
  metrics.load();

  const panel = ({ name, world, events, ending }) => h("section.card", name, ending, world.element, events.element);
  return {
    parts: [scrubber.element, h("div.columns", sides.map(panel)), metrics.element],
    update(partingTick) {
      scrubber.extend(lastTick());
      const isChosen = scrubber.isTouched || "tick" in query();
      return Promise.all([metrics.load(), scrubber.move(isChosen ? scrubber.tick : (partingTick ?? scrubber.tick))]);
    },
  };
}
