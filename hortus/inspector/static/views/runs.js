// All runs, and who serves them.
import { get, keepDoing, remember } from "../api.js";
import { fill, h, link, refresh } from "../dom.js";
import { NONE, bytes, counted, dollars, whole } from "../format.js";
import { card, command, empty, heading, muted, runLink, status, table } from "../parts.js";

const ROWS_AT_ONCE = 100;

export function show(page, { find = "" }) {
  const [list, machinery] = [h("div"), h("div.columns")];
  let now = null;
  let most = ROWS_AT_ONCE;

  const showMore = () => {
    most += ROWS_AT_ONCE;
    draw();
  };
  const narrow = ({ target }) => {
    remember({ find: (find = target.value) });
    if (now) draw();
  };
  function draw() {
    const found = now.runs.filter(find ? (run) => matches(run, find) : (run) => !isFiledAway(run));
    const filed = find ? 0 : now.runs.length - found.length;
    const hint =
      filed > 0 && muted(`Not listed: ${counted(filed, "finished episode")}. A sim's page or the filter finds them.`);
    const more = found.length > most && h("button.more", { onclick: showMore }, `${whole(found.length - most)} more`);
    const rows = found.length ? runTable(found.slice(0, most)) : muted("No run matches.");
    refresh(list, now.runs.length ? h("section.card", rows, more, hint) : firstSteps());
    refresh(machinery, workers(now.workers), queues(now.queues));
  }

  const search = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter runs",
    value: find,
    oninput: narrow,
  });
  fill(page, heading("Runs", h("span.actions", search)), list, machinery);
  keepDoing(async () => {
    now = await get("runs");
    draw();
  });
}

const matches = (run, text) => `${run.run} ${run.kind} ${run.status}`.toLowerCase().includes(text.toLowerCase());

const isFiledAway = (run) => run.is_episode && run.status === "finished";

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
