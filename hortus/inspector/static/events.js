// A run's events from one tick on, filtered and a page at a time.
import { coalesced, get, remember, url } from "./api.js";
import { h, refresh } from "./dom.js";
import { whole } from "./format.js";
import { muted } from "./parts.js";

const isTrouble = (kind) => kind.endsWith("_REJECTED") || kind === "hortus.passed";

export const kindLabel = (kind) => h(isTrouble(kind) ? "span.kind.warn" : "span.kind", kind);

export class EventList {
  element = h("div.events");
  tick = 0;
  filter = {};

  constructor(run, onKinds) {
    Object.assign(this, { run, onKinds });
  }

  show(tick) {
    this.tick = tick;
    return this.reload();
  }

  reload = coalesced(async () => {
    const asked = { run: this.run, tick: this.tick, ...this.filter };
    const page = await get("events", asked);
    const key = JSON.stringify(asked);
    if (key === this.key && this.isExtended) return; // A live run must not take away what is being read.
    if (key !== this.key) this.element.scrollTop = 0;
    Object.assign(this, { key, asked, page, rows: page.rows, isExtended: false });
    this.onKinds?.(page.kinds);
    this.draw();
  });

  extend = coalesced(async () => {
    const { key, asked, page } = this;
    if (page.next === null) return;
    const more = await get("events", { ...asked, after: page.next });
    if (key !== this.key) return;
    Object.assign(this, { page: more, rows: [...this.rows, ...more.rows], isExtended: true });
    this.draw();
  });

  draw() {
    const { rows, page, asked } = this;
    const line = (row, i) => [row.tick !== rows[i - 1]?.tick && h("h3", `Tick ${whole(row.tick)}`), eventLine(row)];
    const nothing = asked.agent || asked.kind ? "No event matches" : "There are no events";
    const reach = page.next === null ? "from here on" : `up to tick ${whole(page.reached)}`;
    refresh(
      this.element,
      rows.length ? rows.map(line) : muted(`${nothing} ${reach}.`),
      page.next !== null && h("button.more", { onclick: this.extend }, rows.length ? "Show more" : "Search on"),
    );
  }
}

function eventLine(row) {
  return h(
    row.evidence ? "a.event" : "div.event",
    { href: row.evidence && url("/decision", { id: row.request_id }) },
    h("span.actor", row.actor_id),
    kindLabel(row.kind),
    h("code", row.gist),
    row.reason && h("span.reason", row.reason),
  );
}

/** An event list with its filters, which live in the URL. */
export class EventsPanel {
  chips = h("div.chips");
  kinds = h("datalist", { id: "kinds" });
  seenKinds = new Set();

  constructor(run, { agent, kind }) {
    this.list = new EventList(run.run, (counts) => this.count(counts));
    this.list.filter = { agent, kind };
    const field = (name, placeholder) =>
      h("input", {
        type: "search",
        list: `${name}s`,
        placeholder,
        "aria-label": `Filter by ${name}`,
        value: this.list.filter[name],
        oninput: ({ target }) => this.narrow({ [name]: target.value }),
      });
    this.fields = { agent: field("agent", "Any agent"), kind: field("kind", "Any kind") };
    const agents = h(
      "datalist",
      { id: "agents" },
      run.agents.map((value) => h("option", { value })),
    );
    this.element = h(
      "section.card.event-panel",
      h("div.card-head", h("h2", "Events"), Object.values(this.fields), agents, this.kinds),
      this.chips,
      this.list.element,
    );
  }

  narrow(change) {
    for (const [name, value] of Object.entries(change)) this.fields[name].value = this.list.filter[name] = value;
    remember(change);
    this.list.reload();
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
    this.kinds.append(...unseen.map((value) => h("option", { value })));
  }
}
