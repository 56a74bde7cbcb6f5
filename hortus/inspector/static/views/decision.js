// One decision, from what the agent saw to what came of it.
import { get, url } from "../api.js";
import { fill, h } from "../dom.js";
import { attempts, choice, happenings, observation, outcome, steps } from "../evidence.js";
import { duration, whole } from "../format.js";
import { badge, card, command, facts, forking, heading, muted, runLink, table } from "../parts.js";

export async function show(page, { id = "" }) {
  const trace = await get("decision", { id: id.trim() });
  const { actor_id: agent, tick } = trace.observation ?? trace.tool_call ?? trace.tool_result ?? {};
  const { run, store_options: storeOptions } = trace;
  const isTurn = trace.observation !== null;
  // The attempts of the built-in policy show its steps already.
  const hasOwnSteps = trace.steps.length > 0 && trace.attempts.every((attempt) => attempt.reply === null);
  const back = h(
    "a.button",
    { href: url("/run", { name: run, tick, agent }) },
    isTurn ? "See it in the run" : "See the run",
  );
  const stage = (title, content) => content && h("li", card(title, content));

  fill(
    page,
    heading(
      trace.is_driven ? `A call of ${run}` : `${agent} at tick ${whole(tick)}`,
      badge(trace.tool_result?.status ?? "pending"),
      h("span.actions", back),
    ),
    facts({ Run: runLink(run, tick), Request: h("code", trace.request_id) }),
    h(
      "div.with-aside",
      h(
        "ol.stages",
        stage("Observation", isTurn && observation(trace.observation)),
        stage("Steps", hasOwnSteps && steps(trace.steps)),
        stage("Policy", trace.attempts.length > 0 && attempts(trace.attempts)),
        stage("Decision", isTurn && (trace.decision ? choice(trace.decision) : undecided(trace))),
        stage("Call", !isTurn && trace.tool_call && choice(trace.tool_call)),
        stage("Tool", trace.tool_attempts.length > 0 && attempts(trace.tool_attempts)),
        stage("Result", trace.tool_result && [outcome(trace.tool_result), happenings(trace.events)]),
      ),
      h(
        "aside.stack",
        !trace.is_driven && card("Try it another way", forking(run, tick, storeOptions)),
        card("Timings", timings(trace.timings)),
        card("In a terminal", command(["trace", trace.request_id], storeOptions)),
      ),
    ),
  );
}

const undecided = ({ tool_result: result }) =>
  muted(result ? "No reply could be read, so the agent passed." : "The policy has not answered yet.");

function timings(stages) {
  const began = stages[0].at;
  const rows = stages.map((each) => [
    each.operation,
    duration(each.duration_ms),
    `+${duration(Math.max(0, 1000 * (each.at - began)))}`,
  ]);
  return [
    table(["Stage", "#Took", "#Ended"], rows),
    began > 0 && muted(`Counted from ${new Date(1000 * began).toLocaleString()}.`),
  ];
}
