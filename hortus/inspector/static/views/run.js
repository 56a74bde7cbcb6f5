// One run: of agents, tick by tick, or of a driver, by its report.
import { coalesced, get, keepDoing, url } from "../api.js";
import { fill, h, link, refresh } from "../dom.js";
import { EventList, EventsPanel } from "../events.js";
import { counted, dollars, duration, whole, words } from "../format.js";
import { MetricsPanel } from "../metrics.js";
import { card, command, facts, forking, heading, note, status } from "../parts.js";
import { Scrubber } from "../scrubber.js";
import { WorldPanel } from "../world.js";
import { report } from "./reports.js";

export async function show(page, { name, tick, ...filter }) {
  let run = await get("run", { run: name });
  const top = h("div.stack", header(run));
  const body = run.kind === "play" ? played(run, tick, filter) : driven(run);
  fill(page, top, body.parts);
  keepDoing(async () => {
    const before = run;
    run = await get("run", { run: name });
    refresh(top, header(run));
    if (run.digest !== before.digest || run.status !== before.status) await body.update(run);
  });
}

function header(run) {
  const isPlayed = run.kind === "play";
  const isStopped = ["paused", "interrupted"].includes(run.status);
  const why = run.pause_reason ? `It is paused: ${words(run.pause_reason)}. ` : "No worker serves it. ";
  const holds = run.waiting.length > 0 && link("/holds", {}, `See ${counted(run.waiting.length, "hold")}`);
  const compare = isPlayed && h("a.button", { href: url("/compare", { a: run.run }) }, "Compare with…");
  return [
    heading(run.run, status(run), h("span.actions", compare)),
    facts({
      Kind: !isPlayed && run.kind,
      World: run.world,
      Agents: isPlayed && whole(run.agent_count),
      Mode: isPlayed && run.mode,
      Seed: isPlayed && run.seed,
      Decisions: isPlayed && whole(run.decisions),
      Tokens: run.tokens && whole(run.tokens),
      Cost: run.cost_usd && dollars(run.cost_usd),
      Time: run.seconds && duration(1000 * run.seconds),
      Digest: h("code", { title: run.digest }, run.digest.slice(0, 12)),
    }),
    run.failure && h("p.note.bad", run.failure),
    isStopped && h("div.note.split", h("p", why, holds), command(["resume", run.run], run.store_options)),
  ];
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
    refresh(fork, forking(run.run, tick, run.store_options));
  }
  // Until a tick is chosen, a run that is under way is followed at the last tick that has ended.
  const isFollowed = run.status !== "finished" && run.world && asked === undefined;
  const scrubber = new Scrubber({ tick: isFollowed ? run.ticks - 1 : Number(asked), last: run.ticks, onTick });
  metrics.load();

  const stage = run.world && h("section.card.stage", title, world.element);
  return {
    parts: [
      scrubber.element,
      h("div.columns", stage, events.element),
      metrics.element,
      card("Try it another way", fork),
    ],
    update({ ticks }) {
      scrubber.extend(ticks);
      return Promise.all([
        metrics.load(),
        isFollowed && !scrubber.isTouched ? scrubber.move(ticks - 1) : events.list.reload(),
      ]);
    },
  };
}

function driven(run) {
  const [body, calls] = [h("div.stack"), new EventList(run.run)];
  const load = coalesced(async () => {
    const found = await get("report", { run: run.run });
    refresh(body, found.note ? note("The report cannot be shown. ", found.note) : report(run.kind, found));
  });
  const update = () => Promise.all([load(), calls.reload()]);
  update();
  return { parts: [body, h("section.card.calls", h("h2", "Log"), calls.element)], update };
}
