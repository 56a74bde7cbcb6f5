// One agent: its turns in order, with its notes and its state.
import { coalesced, get, url } from "../api.js";
import { fill, h, link, refresh } from "../dom.js";
import { happenings, memories, messages, outcome, said, view } from "../evidence.js";
import { whole } from "../format.js";
import { badge, card, facts, muted, note } from "../parts.js";
import { runHeader } from "../run_page.js";

const MOST_CHIPS = 20;
const LONGEST_WORD = 30;
const MOST_NOTES = 200;

export async function show(page, { run: name, id, page: number = 0 }) {
  const run = await get("run", { run: name });
  id ??= run.agents[0];
  const body = h("div.with-aside");
  const load = async () => {
    const found = await get("agent", { run: name, id, page: number === "last" ? null : number });
    refresh(body, turns(found, { run: name, id }), about(found, { run: name, id }));
  };
  const reload = coalesced(load);
  await load().catch((error) => fill(body, note(error.message)));
  fill(page, runHeader(run, reload), chooser(run, id), body);
  document.title = `${id} in ${document.title}`;
  if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

function chooser({ run, agents }, id) {
  const chip = (each) =>
    h("a.button.chip", { href: url("/agent", { run, id: each }), "aria-current": each === id && "page" }, each);
  const options = agents.map((value) => h("option", { value }));
  return h(
    "form.inline",
    { action: "/agent" },
    (agents.length <= MOST_CHIPS ? agents : [id]).map(chip),
    h("input", { type: "hidden", name: "run", value: run }),
    h(
      "span.actions",
      h("input", { name: "id", list: "agents", placeholder: "Another agent", "aria-label": "Agent", required: true }),
      h("datalist", { id: "agents" }, options),
      h("button", "Open"),
    ),
  );
}

function turns({ turns: all, has_more: hasMore, page_size: size }, agent) {
  if (!all.length) return card("Turns", muted("It has had no turn yet."));
  const here = Math.floor(all[0].number / size);
  const to = (page, title) => link("/agent", { ...agent, page }, title);
  const pager = () =>
    h(
      "p.inline",
      here > 0 && [to(0, "First"), to(here - 1, "Earlier")],
      hasMore && [to(here + 1, "Later"), to("last", "Last")],
    );
  return h(
    "section.card",
    h("div.split", h("h2", `Turns ${whole(all[0].number)} to ${whole(all.at(-1).number)}`), pager()),
    all.map(turn),
    pager(),
  );
}

function turn({ number, request_id: id, tick, messages: inbox, decision, result, events }) {
  const isProse = ([name, value]) => typeof value === "string" && (name === "text" || value.length > LONGEST_WORD);
  const all = Object.entries(decision?.arguments ?? {});
  const given = Object.fromEntries(all.filter((each) => !isProse(each)));
  // The event of a built-in action only repeats it.
  const own = { send_message: "hortus.message", remember: "hortus.memory", wait: "hortus.waited" }[decision?.action];
  return h(
    "article.turn",
    { id: `turn-${number}` },
    h(
      "p.inline",
      link("/decision", { id }, h("strong", `Turn ${whole(number)}`)),
      h("span.muted", `tick ${whole(tick)}`),
    ),
    h(
      "div.stack.tight",
      messages(inbox),
      decision && h("div.happening", h("strong", decision.action), Object.keys(given).length > 0 && said(given)),
      all.filter(isProse).map(([, text]) => h("p.said", text)),
      decision && h("p.said.muted", [decision.goal, decision.reason].filter(Boolean).join(" · ")),
      !result && h("p", badge("pending")),
      result && result.status !== "ok" && outcome(result),
      happenings(events.filter(({ kind }, i) => i > 0 || (kind !== own && result.status === "ok"))),
    ),
  );
}

function about({ policy, instructions, notes, state, turns: all }, { run, id }) {
  const last = all.findLast((each) => each.result);
  const when = last ? ` after turn ${whole(last.number)}` : "";
  return h(
    "aside.stack",
    h(
      "section.card",
      facts({ Agent: id, Policy: policy }),
      instructions && h("p.said", instructions),
      link("/transcript", { run, agent: id }, "What it said and heard"),
    ),
    card(
      `Notes${when}`,
      notes.length > MOST_NOTES && muted(`These are the last ${MOST_NOTES} of ${whole(notes.length)}.`),
      notes.length ? h("div.stack.tight.limited", memories(notes.slice(-MOST_NOTES))) : muted("It has none."),
    ),
    card(`State${when}`, Object.keys(state).length ? view(state) : muted("It keeps none.")),
  );
}
