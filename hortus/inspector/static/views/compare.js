// Two runs side by side, from where they part.
import { get } from "../api.js";
import { fill, h, link } from "../dom.js";
import { EventList } from "../events.js";
import { choice, happenings, memories, messages, view } from "../evidence.js";
import { counted, whole } from "../format.js";
import { MetricsPanel } from "../metrics.js";
import { empty, heading, muted, runLink } from "../parts.js";
import { Scrubber } from "../scrubber.js";
import { WorldPanel } from "../world.js";

const CAUSES = {
  length: () => "One of them ends there.",
  observation: (agent) => `${agent} saw something else.`,
  decision: (agent) => `${agent} saw the same, and chose otherwise.`,
  outcome: (agent) => `${agent} made the same choice, with another outcome.`,
  order: () => "The same turns were applied in another order.",
  world: () => "The world, or input from outside, did something else.",
};

export async function show(page, { a, b, tick }) {
  const names = (await get("runs")).runs.filter((run) => run.kind === "play").map((run) => run.run);
  const body = h("div.stack");
  fill(page, heading("Compare", chooser(names, a, b)), body);
  if (!a || !b) {
    return fill(
      body,
      empty("Choose two runs", muted("You will see the decision at which they part, and both worlds from there.")),
    );
  }
  fill(body, muted("Looking for where they part…"));
  const [{ difference }, ...runs] = await Promise.all([
    get("difference", { a, b }),
    get("run", { run: a }),
    get("run", { run: b }),
  ]);
  fill(body, parting(difference, runs), sideBySide(runs, Number(tick ?? difference?.tick)));
}

function chooser(names, a, b) {
  const select = (name, label, chosen) =>
    h(
      "select",
      { name, "aria-label": label, required: true },
      h("option", { value: "" }, label),
      names.map((value) => h("option", { value, selected: value === chosen }, value)),
    );
  return h(
    "form.actions",
    { action: "/compare" },
    select("a", "First run", a),
    select("b", "Second run", b),
    h("button", "Compare"),
  );
}

const sideName = (run, side, tick) => h(side ? "h2.side.second" : "h2.side.first", runLink(run.run, tick));

function parting(difference, runs) {
  if (!difference) return h("section.card", h("p.lead", "They have the same events."));
  const { tick, cause, actor_id: agent, traces, events, shared_events: shared } = difference;
  const account = (run, side) => {
    const [trace, event] = [traces[side], events[side]];
    const seen = cause === "observation" && trace.observation;
    return h(
      "div.stack.tight",
      sideName(run, side, tick),
      seen && [view(seen.view), messages(seen.messages), memories(seen.memories)],
      trace?.decision && choice(trace.decision),
      event ? happenings(trace?.events ?? [event]) : muted("Its log ends here."),
      trace && link("/decision", { id: trace.request_id }, "Open the decision"),
    );
  };
  return h(
    "section.card",
    h("p.lead", `They part at tick ${whole(tick)}, after ${counted(shared, "shared event")}. ${CAUSES[cause](agent)}`),
    h("div.columns", runs.map(account)),
  );
}

function sideBySide(runs, first) {
  const sides = runs.map((run) => ({
    run,
    world: new WorldPanel(run),
    events: new EventList(run.run),
    ending: muted(),
  }));
  const metrics = new MetricsPanel(
    runs.map((run) => run.run),
    (tick) => scrubber.seek(tick),
  );

  async function showSide({ run, world, events, ending }, tick, glideMs) {
    const own = Math.min(tick, run.ticks);
    const [readings] = await Promise.all([world.show(own, own === tick ? glideMs : 0), events.show(own)]);
    ending.textContent = own < tick ? `It ends at tick ${whole(own)}.` : "";
    return own < tick ? {} : readings;
  }
  const onTick = async (tick, glideMs) =>
    metrics.mark(tick, await Promise.all(sides.map((side) => showSide(side, tick, glideMs))));
  const scrubber = new Scrubber({ tick: first, last: Math.max(...runs.map((run) => run.ticks)), onTick });
  metrics.load();

  const panel = ({ run, world, events, ending }, side) =>
    h("section.card", sideName(run, side), ending, world.element, events.element);
  return [scrubber.element, h("div.columns", sides.map(panel)), metrics.element];
}
