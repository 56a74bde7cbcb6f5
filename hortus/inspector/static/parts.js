// The pieces that several views are made of.
import { h, link } from "./dom.js";
import { words } from "./format.js";

const TONES = {
  good: ["finished", "ok", "approved", "done"],
  busy: ["running", "started", "retry"],
  warn: [
    "paused",
    "interrupted",
    "passed",
    "rejected",
    "denied",
    "approval",
    "in_doubt",
    "budget",
    "input",
    "cut_short",
  ],
  plain: ["cancelled", "asleep", "pending", "not_begun"],
};

/** A word that is not listed above is an error's. */
export const toneOf = (word) => Object.keys(TONES).find((each) => TONES[each].includes(word)) ?? "bad";

export const badge = (word) => h(`span.badge.${toneOf(word)}`, words(word));

export const status = (run) => badge(run.asleep ? "asleep" : run.status);

export const runLink = (run, tick) => link("/run", { name: run, tick }, run);

const NO_AGENTS = ["world", "outside", "all"];

export const agentLink = (run, id) => (NO_AGENTS.includes(id) ? id : link("/agent", { run, id }, id));

export function heading(title, ...beside) {
  document.title = `${title} · Hortus`;
  return h("div.heading", h("h1", title), beside);
}

export const card = (title, ...content) => h("section.card", h("h2", title), content);

export const empty = (title, ...content) => h("div.card.empty", h("h2", title), content);

export const note = (...content) => h("p.note", content);

export const muted = (...content) => h("p.muted", content);

export const facts = (values) =>
  h(
    "dl.facts",
    Object.entries(values).map(([name, value]) => (value ? h("div", h("dt", name), h("dd", value)) : null)),
  );

/** A column whose name starts with # holds numbers. A name that users chose is given as an element. */
export function table(columns, rows) {
  const isNumber = (name) => (name instanceof Node ? name.matches(".number") : name.startsWith("#"));
  const cell = (tag, i, content) => h(isNumber(columns[i]) ? `${tag}.number` : tag, [content]);
  const head = h(
    "tr",
    columns.map((name, i) => cell("th", i, name instanceof Node ? name : name.replace("#", ""))),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      row.map((content, i) => cell("td", i, content)),
    ),
  );
  return h("div.scrolls", h("table", h("thead", head), h("tbody", body)));
}

/** Text as it is, and any other value as JSON. */
export function block(value) {
  const line = typeof value === "string" ? value : JSON.stringify(value);
  return h("pre.block", line.length <= 70 || line === value ? line : JSON.stringify(value, null, 2));
}

export const folded = (summary, ...content) => h("details", h("summary", summary), content);

/** What a command needs at its start and its end in order to run in the user's shell, on this store. */
export const shell = {};

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

export function command(parts) {
  const line = h("code", `${shell.program} ${parts.map(String).map(quoted).join(" ")}${shell.store_options}`);
  const copy = async () => {
    getSelection().selectAllChildren(line);
    // Over plain HTTP beyond loopback a browser has no clipboard API.
    await (navigator.clipboard?.writeText(line.textContent) ?? document.execCommand("copy"));
    button.textContent = "Copied";
  };
  const button = h("button", { type: "button", onclick: copy, "aria-live": "polite" }, "Copy");
  return h("div.command", line, button);
}

export const forking = (run, tick) => [
  command(["fork", run, "--at-tick", tick]),
  muted(
    "Add what should differ: ",
    h("code", "policy_uri=…"),
    ", ",
    h("code", "seed=…"),
    " or ",
    h("code", "world.FIELD=…"),
  ),
];
