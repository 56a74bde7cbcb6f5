// The runs, a page at a time, and who serves them.
import { coalesced, get, keepDoing, remember } from "../api.js";
import { fill, h, link, refresh } from "../dom.js";
import { NONE, bytes, counted, dollars, whole } from "../format.js";
import { card, command, empty, heading, muted, runLink, status, table } from "../parts.js";

export function show(page, { find = "", only_open: onlyOpen = "", page: number }) {
  const [list, machinery] = [h("div"), h("div.columns")];
  const asked = { find, only_open: onlyOpen, page: Math.max(0, parseInt(number) || 0) };

  const load = coalesced(async () => {
    const { runs, has_more: hasMore, episodes } = await get("runs", asked);
    const isNarrowed = asked.find || asked.only_open;
    const turn = (step, title) => h("button", { onclick: () => ask({ page: asked.page + step }) }, title);
    const hidden = `Not listed: ${counted(episodes, "episode")}. Their study's page or the filter finds them.`;
    const footer = h(
      "div.inline",
      !isNarrowed && episodes > 0 && muted(hidden),
      h("span.actions", asked.page > 0 && turn(-1, "Newer"), hasMore && turn(1, "Older")),
    );
    const rows = runs.length ? runTable(runs) : muted("No run matches.");
    const isUnused = !(runs.length || isNarrowed || asked.page || episodes);
    refresh(list, isUnused ? firstSteps() : h("section.card", rows, footer.textContent && footer));
  });
  function ask(change) {
    Object.assign(asked, { page: 0 }, change);
    remember({ ...asked, page: asked.page || "" });
    load();
  }

  const oninput = ({ target }) => ask({ find: target.value });
  const onchange = ({ target }) => ask({ only_open: target.checked ? "true" : "" });
  const filters = h(
    "span.actions",
    h("label.inline", h("input", { type: "checkbox", checked: Boolean(onlyOpen), onchange }), "Only unfinished"),
    h("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter runs", value: find, oninput }),
  );
  fill(page, heading("Runs", filters), list, machinery);
  keepDoing(load);
  keepDoing(async () => {
    const now = await get("machinery");
    refresh(machinery, workers(now.workers), queues(now.queues));
  });
}

const firstSteps = () =>
  empty(
    "No runs yet",
    muted("Start one in this directory, and it appears here as it plays."),
    command(["play", "navigation"]),
  );

const runTable = (runs) =>
  table(
    ["Run", "Kind", "Status", "Ticks", "#Decisions", "#Cost", "#Size"],
    runs.map((run) => [
      h("strong", runLink(run.run)),
      run.kind,
      h("span.inline", status(run), run.waiting > 0 && link("/holds", {}, counted(run.waiting, "hold"))),
      progress(run),
      run.kind === "play" ? whole(run.decisions) : NONE,
      dollars(run.cost_usd),
      bytes(run.size_bytes),
    ]),
  );

function progress({ kind, ticks, max_ticks: most }) {
  if (kind !== "play") return NONE;
  if (!most) return whole(ticks);
  return h(
    "span.inline",
    h("progress", { value: ticks, max: most, "aria-hidden": "true" }),
    `${whole(ticks)} of ${whole(most)}`,
  );
}

function workers(alive) {
  const rows = alive.map((each) => [each.role, each.pool, each.host, each.pid]);
  return card("Workers", rows.length ? table(["Role", "Pool", "Host", "#Process"], rows) : muted("None is running."));
}

function queues(lags) {
  if (!lags.length) return card("Queue lag", muted("No work is waiting."));
  const names = Object.keys(lags[0]).filter((name) => name !== "run");
  const rows = lags.map((lag) => [runLink(lag.run), ...names.map((name) => whole(lag[name]))]);
  return card("Queue lag", table(["Run", ...names.map((name) => `#${name}`)], rows));
}
