// One run: of agents, tick by tick, or of a driver, by its report.
import { coalesced, get } from "../api.js";
import { fill, h, refresh } from "../dom.js";
import { EventList, EventsPanel } from "../events.js";
import { whole } from "../format.js";
import { MetricsPanel } from "../metrics.js";
import { block, card, folded, forking, muted, note } from "../parts.js";
import { hasEnded, runHeader } from "../run_page.js";
import { Scrubber } from "../scrubber.js";
import { WorldPanel } from "../world.js";
import { solve } from "./solve.js";
import { study } from "./study.js";

export async function show(page, { name, tick, ...filter }) {
  const run = await get("run", { run: name });
  const body = run.kind === "play" ? played(run, tick, filter) : driven(run);
  fill(page, runHeader(run, body.update), body.parts);
}

function played(run, asked, filter) {
  const events = new EventsPanel(run, filter);
  const world = new WorldPanel(run, { onAgent: (agent) => events.narrow({ agent }) });
  const metrics = new MetricsPanel([run.run], (tick) => scrubber.seek(tick));
  const [title, fork] = [h("h2", "World"), h("div")];

  async function onTick(tick, glideMs) {
    const [readings] = await Promise.all([world.show(tick, glideMs), events.list.show(tick)]);
    metrics.mark(tick, [readings]);
    title.textContent = `World as tick ${whole(tick)} begins`;
    refresh(fork, forking(run.run, tick));
  }
  // Until a tick is chosen, a run is followed at the last tick whose events are all there, and then to its end.
  const isFollowed = run.status !== "finished" && run.world && asked === undefined;
  const latest = (now) => (hasEnded(now) ? now.ticks : now.ticks - 1);
  const scrubber = new Scrubber({ tick: isFollowed ? latest(run) : Number(asked), last: run.ticks, onTick });
  metrics.load();

  const stage = run.world && h("section.card.stage", title, world.element);
  return {
    parts: [
      scrubber.element,
      h("div.columns", stage, events.element),
      metrics.element,
      card("Try it another way", fork),
    ],
    update(now) {
      scrubber.extend(now.ticks);
      return Promise.all([
        metrics.load(),
        isFollowed && !scrubber.isTouched ? scrubber.move(latest(now)) : events.list.reload(),
      ]);
    },
  };
}

function driven(run) {
  const [body, calls] = [h("div.stack", muted("Working out the report…")), new EventList(run.run)];
  const report = { solve, sim: study }[run.kind] ?? (({ text }) => card("Report", block(text)));
  const load = coalesced(async () => {
    const found = await get("report", { run: run.run });
    refresh(body, found.note ? note("The report cannot be shown. ", found.note) : report(found, run.run));
    if (found.is_complete === false) load();
  });
  const update = () => Promise.all([load(), calls.reload()]);
  update();
  return { parts: [body, h("section.card.calls", folded("The log of its results", calls.element))], update };
}
