// The stages of a trace, each as it was recorded.
import { h, link } from "./dom.js";
import { kindLabel } from "./events.js";
import { counted, whole } from "./format.js";
import { badge, block, folded } from "./parts.js";

const isRecord = (value) => value?.constructor === Object;
const isPicture = (value) =>
  Array.isArray(value) &&
  value.length > 1 &&
  value.every((row) => typeof row === "string" && row.length === value[0].length);

/** Names and values, less those whose value is false. */
const fields = (pairs) =>
  h(
    "dl.fields",
    pairs.map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );

function shown(value) {
  if (isPicture(value)) return h("pre.block.picture", value.join("\n"));
  const line = JSON.stringify(value);
  return line.length <= 70 ? h("code", line) : block(value);
}

export const view = (seen) =>
  fields(Object.entries(isRecord(seen) ? seen : { view: seen }).map(([name, value]) => [name, shown(value)]));

export const said = (value) => (typeof value === "string" ? block(value) : shown(value));

/** One that knows the turn which sent it links to that. */
export const messages = (all) =>
  all.map(({ sender, to, tick, text, sent_by: id }) => {
    const origin = `${sender} to ${to}, tick ${whole(tick)}`;
    return h("blockquote", h("cite", id ? link("/decision", { id }, origin) : origin), text);
  });

export const actions = (tools) => fields(tools.map((tool) => [tool.name, tool.description || "–"]));

export const memories = (all) =>
  all.map((each) => h("blockquote", h("cite", `remembered at tick ${whole(each.tick)}`), each.text));

/** A briefing is for the person who plays the agent. It opens with the instructions, and leaves the actions to a form. */
export function observation(seen, inbox = seen.messages, { isBriefing } = {}) {
  const omitted = Object.entries(seen.omitted).filter(([, count]) => count);
  return [
    isBriefing && seen.instructions && h("blockquote", h("cite", "instructions"), seen.instructions),
    view(seen.view),
    messages(inbox),
    memories(seen.memories),
    omitted.length > 0 &&
      h("p.muted", `Left out: ${omitted.map(([name, count]) => `${whole(count)} ${name}`).join(", ")}.`),
    seen.last_result && folded(`Its last result: ${seen.last_result.status}`, outcome(seen.last_result)),
    seen.recent.length > 0 && folded(counted(seen.recent.length, "recent event"), happenings(seen.recent)),
    !isBriefing && [
      seen.instructions && folded("Instructions", block(seen.instructions)),
      folded(counted(seen.tools.length, "action"), actions(seen.tools)),
    ],
    folded("As JSON", block(seen)),
  ];
}

/** A Decision, or a call that no agent decided on. */
export const choice = (chosen) =>
  fields([
    ["action", h("strong", chosen.action)],
    ["arguments", shown(chosen.arguments)],
    ["goal", chosen.goal],
    ["reason", chosen.reason],
  ]);

export const outcome = (result) => [
  h("p.inline", badge(result.status), result.code && h("code", result.code), h("span.said", result.detail)),
  result.value !== null && block(result.value),
];

export const happenings = (events) =>
  events.map((event) => h("div.happening", kindLabel(event.kind), shown(event.payload)));
