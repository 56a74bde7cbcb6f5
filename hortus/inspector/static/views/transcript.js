// All that was said in a run, in order and in full.
import { get } from "../api.js";
import { fill, h, link } from "../dom.js";
import { EventList, kindLabel } from "../events.js";
import { agentLink } from "../parts.js";
import { runHeader } from "../run_page.js";

export async function show(page, { run: name, agent, kind, find }) {
  const run = await get("run", { run: name });
  const list = new EventList(name, { line: (row) => line(name, row, list.filter.find), noun: "message" });
  list.filter = { transcript: true, agent, kind, find };
  const filters = h(
    "div.filters",
    list.field("find", "Search the text", "Search the text"),
    list.field("agent", "Filter by agent", "Any sender or recipient", run.agents),
    list.field("kind", "Filter by kind", "Any kind", ["hortus.message"]),
  );
  fill(page, runHeader(run, list.reload), h("section.card.transcript", filters, list.element));
  await list.reload();
}

function line(run, { actor_id: sender, to, kind, texts, others, evidence, request_id: id }, find) {
  const entries = Object.entries(texts);
  const text = ([name, value]) =>
    h(
      "p.said",
      (entries.length > 1 || name !== "text") && h("span.muted", `${name}: `),
      marked(typeof value === "string" ? value : JSON.stringify(value), find),
    );
  const rest = Object.entries(others).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return h(
    "div.line",
    h(
      "p.who",
      h("strong", agentLink(run, sender)),
      to.map((each, i) => [i ? ", " : " to ", agentLink(run, each)]),
    ),
    h(
      "div",
      entries.map(text),
      kind !== "hortus.message" && h("p.muted", kindLabel(kind), " ", h("code", rest.join(" "))),
    ),
    evidence && link("/decision", { id }, "Why"),
  );
}

function marked(text, find) {
  if (!find) return text;
  const pattern = new RegExp(`(${find.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, i) => (i % 2 ? h("mark", part) : part));
}
