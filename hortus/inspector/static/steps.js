// The steps and attempts of a turn: what was asked, what came back, and what that cost.
import { h, link } from "./dom.js";
import { said } from "./evidence.js";
import { counted, dollars, duration, whole } from "./format.js";
import { badge, block, folded, muted } from "./parts.js";

function headline(
  title,
  { outcome, code, model, duration_ms: ms, tokens_in: read, tokens_out: written, cost_usd: usd },
) {
  const tokens = read + written > 0 && `${whole(read)} tokens in, ${whole(written)} out`;
  const costs = [model, duration(ms), tokens, usd > 0 && dollars(usd)].filter(Boolean).join(" · ");
  return [h("strong", title), badge(outcome), code && h("code", code), h("span.muted", costs)];
}

export const attempts = (all) =>
  all.map((each) =>
    h("div.attempt", h("p.inline", headline(`Attempt ${each.number}`, each)), each.detail && h("p.said", each.detail)),
  );

/** `unanswered` is a last request that got no reply, and whose prompt was therefore not recorded. */
export const steps = (all, unanswered) =>
  [...all, unanswered].filter(Boolean).map((step, place) => {
    const hasFailed = step.attempts.some(({ outcome }) => !["ok", "started", "approved"].includes(outcome));
    const reply = replyText(step);
    return h(
      "div.step",
      h(
        "p.inline",
        headline(`${place + 1}. ${step.name}`, step),
        step.cached_from && link("/decision", { id: step.cached_from }, h("span.badge.busy", "from the cache")),
        !step.is_used && h("span.badge.warn", "unused after a restart"),
      ),
      step.attempts.length > 1 ? h("div.attempts", attempts(step.attempts)) : h("p.said", step.detail),
      request(step, hasFailed),
      step === unanswered && muted("No reply came, so this prompt was made again from the observation."),
      step.reasoning && folded("Reasoning", block(step.reasoning)),
      step.output !== null && [h("h3", step.kind === "tool" ? "Result" : "Reply"), said(reply || step.output)],
      reply && reply !== step.output && folded("The whole reply", block(step.output)),
    );
  });

function request({ kind, input }, isOpen) {
  const chat = kind === "http" ? input?.messages : kind === "ask" && input;
  const message = (each) => {
    const isPlain =
      Object.keys(each ?? {})
        .sort()
        .join() === "content,role";
    return [h("h3", String(each?.role ?? "")), block(isPlain ? each.content : each)];
  };
  const shown = Array.isArray(chat)
    ? folded(`Prompt, ${counted(chat.length, "message")}`, chat.map(message))
    : folded("Input", said(input));
  shown.open = isOpen || kind === "tool";
  return [shown, kind === "http" && Array.isArray(chat) && folded("The whole request", block(input))];
}

/** What a model said. An SDK gets it inside a body, in the dialect of OpenAI's two APIs or of Anthropic's. */
export function replyText({ kind, output }) {
  if (typeof output === "string") return output;
  if (kind !== "http") return "";
  const parts = [
    output?.choices?.[0]?.message?.content,
    output?.content,
    [output?.output].flat().map((it) => it?.content),
  ];
  const texts = parts.flat(2).map((part) => part?.text ?? part);
  return texts.filter((text) => typeof text === "string").join("\n");
}
