// The stages of a trace, each as it was recorded.
import { h } from "./dom.js";
import { kindLabel } from "./events.js";
import { counted, dollars, duration, whole } from "./format.js";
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

export const messages = (all) =>
  all.map((each) => h("blockquote", h("cite", `${each.sender} to ${each.to}, tick ${whole(each.tick)}`), each.text));

export const memories = (all) =>
  all.map((each) => h("blockquote", h("cite", `remembered at tick ${whole(each.tick)}`), each.text));

export function observation(seen) {
  const omitted = Object.entries(seen.omitted).filter(([, count]) => count);
  return [
    view(seen.view),
    messages(seen.messages),
    memories(seen.memories),
    omitted.length > 0 &&
      h("p.muted", `Left out: ${omitted.map(([name, count]) => `${whole(count)} ${name}`).join(", ")}.`),
    seen.last_result && folded("Its last result", outcome(seen.last_result)),
    seen.recent.length > 0 && folded(counted(seen.recent.length, "recent event"), happenings(seen.recent)),
    seen.instructions && folded("Instructions", block(seen.instructions)),
    folded(
      counted(seen.tools.length, "action"),
      fields(seen.tools.map((tool) => [tool.name, tool.description || "–"])),
    ),
    folded("As JSON", block(seen)),
  ];
}

export const attempts = (all) =>
  all.map((attempt) => {
    const paid = attempt.reply !== null && [
      `${whole(attempt.tokens_in)} tokens in, ${whole(attempt.tokens_out)} out`,
      attempt.cost_usd > 0 && dollars(attempt.cost_usd),
    ];
    const costs = [duration(attempt.duration_ms), paid].flat().filter(Boolean).join(" · ");
    const chat = attempt.prompt?.map(({ role, content }) => [h("h3", role), block(content)]);
    return h(
      "div.attempt",
      h(
        "p.inline",
        h("strong", `Attempt ${attempt.number}`),
        badge(attempt.outcome),
        attempt.code && h("code", attempt.code),
        h("span.muted", costs),
      ),
      attempt.detail && h("p.said", attempt.detail),
      chat && folded(`Prompt, ${counted(chat.length, "message")}`, chat),
      attempt.reasoning && folded("Reasoning", block(attempt.reasoning)),
      attempt.reply !== null && block(attempt.reply),
    );
  });

const said = (value) => (typeof value === "string" ? block(value) : shown(value));

export const steps = (all) =>
  all.map((step, place) => {
    const paid = step.tokens_in + step.tokens_out > 0 && [
      `${whole(step.tokens_in)} tokens in, ${whole(step.tokens_out)} out`,
      step.cost_usd > 0 && dollars(step.cost_usd),
    ];
    const costs = [step.model, duration(step.duration_ms), paid, !step.is_used && "unused after a restart"];
    const chat = step.kind === "ask" && step.input.map(({ role, content }) => [h("h3", role), block(content)]);
    return h(
      "div.attempt",
      h(
        "p.inline",
        h("strong", `${place + 1}. ${step.name}`),
        badge(step.outcome),
        step.code && h("code", step.code),
        h("span.muted", costs.flat().filter(Boolean).join(" · ")),
      ),
      step.detail && h("p.said", step.detail),
      chat ? folded(`Prompt, ${counted(chat.length, "message")}`, chat) : folded("Input", said(step.input)),
      step.attempts.length > 1 && folded(counted(step.attempts.length, "attempt"), attempts(step.attempts)),
      step.reasoning && folded("Reasoning", block(step.reasoning)),
      step.output !== null && said(step.output),
    );
  });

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
