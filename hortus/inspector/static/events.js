// A run's events from one tick on, filtered and a page at a time.
import { coalesced, get, remember, url } from "./api.js";
import { h, refresh } from "./dom.js";
import { whole } from "./format.js";
import { muted } from "./parts.js";

const TEXTS = ["hortus.message", "hortus.memory"];

const isTrouble = (kind) => kind.endsWith("_REJECTED") || kind === "hortus.passed";

export const kindLabel = (kind) => h(isTrouble(kind) ? "span.kind.warn" : "span.kind", kind);

export class EventList {
  element = h("div.events");
  tick = 0;
  filter = {};

  /** `line` draws a row, and `noun` is what the rows are called. */
  constructor(run, { onKinds, line = eventLine, noun = "event" } = {}) {
    Object.assign(this, { run, onKinds, line, noun });
  }

  show(tick) {
    this.tick = tick;
    return this.reload();
  }

  reload = coalesced(async () => {
    const asked = { run: this.run, tick: this.tick, ...this.filter };
    const key = JSON.stringify(asked);
    // A live run must not take away what is being read.
    if (key === this.key && this.isExtended) return this.page.has_more || this.extend();
    const page = await get("events", asked);
    if (key !== this.key) this.element.scrollTop = 0;
    Object.assign(this, { key, asked, page, rows: page.rows, isExtended: false });
    this.onKinds?.(page.kinds);
    this.draw();
  });

  extend = coalesced(async () => {
    const { key, asked, page } = this;
    const more = await get("events", { ...asked, after: page.until });
    if (key !== this.key || page !== this.page) return;
    Object.assign(this, { page: more, rows: [...this.rows, ...more.rows], isExtended: true });
    this.draw();
  });

  draw() {
    const { rows, page, asked, noun } = this;
    const line = (row, i) => [row.tick !== rows[i - 1]?.tick && h("h3", `Tick ${whole(row.tick)}`), this.line(row)];
    const nothing = asked.agent || asked.kind || asked.find ? `No ${noun} matches` : `There are no ${noun}s`;
    const reach = page.has_more ? ` up to tick ${whole(page.reached)}` : asked.tick ? " from here on" : "";
    refresh(
      this.element,
      rows.length ? rows.map(line) : muted(`${nothing}${reach}.`),
      page.has_more && h("button.more", { onclick: this.extend }, rows.length ? "Show more" : "Search on"),
    );
  }

  /** A field whose text filters the list, and lives in the URL. */
  field(name, label, placeholder, suggestions = []) {
    const oninput = ({ target }) => this.narrow({ [name]: target.value });
    const input = h("input", { type: "search", list: `${name}s`, placeholder, "aria-label": label, oninput });
    const options = suggestions.map((value) => h("option", { value }));
    input.value = this.filter[name] ?? "";
    return [input, h("datalist", { id: `${name}s` }, options)];
  }

  narrow(change) {
    Object.assign(this.filter, change);
    remember(change);
    this.reload();
  }
}

function eventLine(row) {
  return h(
    row.evidence ? "a.event" : "div.event",
    { href: row.evidence && url("/decision", { id: row.request_id }) },
    h("span.actor", row.actor_id),
    row.to.length > 0 && h("span.to", `to ${row.to.join(", ")}`),
    kindLabel(row.kind),
    row.gist && h(TEXTS.includes(row.kind) ? "span.gist" : "code", row.gist),
    row.reason && h("span.reason", row.reason),
  );
}

/** An event list with its filters. */
export class EventsPanel {
  chips = h("div.chips");
  seenKinds = new Set();

  constructor(run, { agent, kind }) {
    this.list = new EventList(run.run, { onKinds: (counts) => this.count(counts) });
    this.list.filter = { agent, kind };
    this.fields = {
      agent: this.list.field("agent", "Filter by agent", "Any agent", run.agents),
      kind: this.list.field("kind", "Filter by kind", "Any kind"),
    };
    this.element = h(
      "section.card.event-panel",
      h("div.card-head", h("h2", "Events"), Object.values(this.fields)),
      this.chips,
      this.list.element,
    );
  }

  narrow(change) {
    for (const [name, value] of Object.entries(change)) this.fields[name][0].value = value;
    this.list.narrow(change);
  }

  count(counts) {
    const chip = ([kind, count]) => {
      const isChosen = kind === this.list.filter.kind;
      const onclick = () => this.narrow({ kind: isChosen ? "" : kind });
      return h("button.chip", { onclick, "aria-pressed": String(isChosen) }, kindLabel(kind), whole(count));
    };
    refresh(this.chips, Object.entries(counts).map(chip));
    const unseen = Object.keys(counts).filter((kind) => !this.seenKinds.has(kind));
    unseen.forEach((kind) => this.seenKinds.add(kind));
    this.fields.kind[1].append(...unseen.map((value) => h("option", { value })));
  }
}
