// What all the pages of one run share: its status, its facts, and the tabs that lead from one to another.
import { get, keepDoing, url } from "./api.js";
import { h, link, refresh } from "./dom.js";
import { counted, dollars, duration, whole, words } from "./format.js";
import { command, facts, heading, note, runLink, status } from "./parts.js";

const MOST_POLICIES = 4;

export const hasEnded = (run) => ["finished", "failed", "cancelled"].includes(run.status);

/** Calls `onChange` with the run each time that it has moved on, and `onLook` each time in any case. */
export function follow(run, onChange, onLook) {
  const state = (each) => [each.digest, each.status, each.waiting].join();
  keepDoing(async () => {
    const now = await get("run", { run: run.run });
    onLook?.(now);
    if (state(now) !== state(run)) await onChange(now);
    run = now;
  });
}

/** The top of a page. It keeps itself up to date, and tells `onChange` when the rest needs that too. */
export function runHeader(run, onChange = () => {}) {
  const top = h("div.stack", header(run));
  follow(run, onChange, (now) => refresh(top, header(now)));
  return top;
}

function header(run) {
  const isPlayed = run.kind === "play";
  const compare = isPlayed && h("a.button", { href: url("/compare", { a: run.run }) }, "Compare with…");
  const more = run.policies.length - MOST_POLICIES;
  return [
    heading(run.run, status(run), h("span.actions", compare)),
    facts({
      Kind: !isPlayed && run.kind,
      ...origin(run.origin),
      World: run.world,
      Policy: isPlayed && run.policies.slice(0, MOST_POLICIES).join(", ") + (more > 0 ? ` and ${more} more` : ""),
      Agents: isPlayed && whole(run.agent_count),
      Mode: isPlayed && run.mode,
      Seed: isPlayed && run.seed,
      Decisions: isPlayed && whole(run.decisions),
      Tokens: run.tokens && whole(run.tokens),
      Cost: run.cost_usd && dollars(run.cost_usd),
      Time: run.seconds && duration(1000 * run.seconds),
      Code: link("/code", { run: run.run }, codeName(run.code_files)),
      Digest: h("code", { title: run.digest }, run.digest.slice(0, 12)),
    }),
    run.failure && h("p.note.bad", run.failure),
    run.warnings.map((text) => note(text)),
    stop(run),
    isPlayed && tabs(run),
  ];
}

const codeName = ([first = "none stored", ...others]) => (others.length ? `${first} and ${others.length} more` : first);

function origin(from) {
  if (!from) return {};
  if (from.relation === "episode") return { "Episode of": runLink(from.run) };
  if (from.relation === "inquiry") return { "Asks about": runLink(from.run) };
  const parent = from.run ? runLink(from.run, from.tick) : "a run that is not here";
  return { "Fork of": [parent, ` at tick ${whole(from.tick)}`] };
}

function stop(run) {
  const holds = run.waiting > 0 && link("/holds", {}, `See ${counted(run.waiting, "hold")}`);
  if (!run.resume) return holds && note("It waits for a person. ", holds);
  const why = run.pause_reason ? `It is paused (${words(run.pause_reason)}). ` : "No worker serves it. ";
  return h("div.note.split", h("p", why, holds, holds && ". ", `${run.resume.advice}:`), command(run.resume.words));
}

function tabs({ run }) {
  const tab = (path, parameters, title) =>
    h("a", { href: url(path, parameters), "aria-current": path === location.pathname && "page" }, title);
  return h(
    "nav.tabs",
    { "aria-label": "Views of this run" },
    tab("/run", { name: run }, "Timeline"),
    tab("/transcript", { run }, "Transcript"),
    tab("/agent", { run }, "Agents"),
  );
}
