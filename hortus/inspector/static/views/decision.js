// One decision, from what the agent saw to what came of it.
import { get, url } from "../api.js";
import { fill, h, link } from "../dom.js";
import { choice, happenings, observation, outcome } from "../evidence.js";
import { dollars, duration, whole } from "../format.js";
import { badge, card, command, facts, forking, heading, muted, runLink, table } from "../parts.js";
import { attempts, steps } from "../steps.js";

export async function show(page, { id = "" }) {
  const trace = await get("decision", { id: id.trim() });
  const { actor_id: agent, tick } = trace.observation ?? trace.tool_call ?? trace.tool_result ?? {};
  const { run, unanswered } = trace;
  const isTurn = trace.observation !== null;
  const button = (path, parameters, title) => h("a.button", { href: url(path, parameters) }, title);
  const stage = (title, content) => content && h("li", card(title, content));
  const total = (field) => trace.steps.reduce((sum, step) => sum + step[field], 0);
  const tokens = total("tokens_in") + total("tokens_out");
  // Beside steps, a policy that simply returned has nothing to add.
  const tries = trace.steps.length && trace.attempts.every((each) => each.outcome === "ok") ? [] : trace.attempts;

  fill(
    page,
    heading(
      trace.is_driven ? `A call of ${run}` : `${agent} at tick ${whole(tick)}`,
      badge(trace.tool_result?.status ?? "pending"),
      h(
        "span.actions",
        trace.previous && button("/decision", { id: trace.previous }, "Previous turn"),
        trace.next && button("/decision", { id: trace.next }, "Next turn"),
        button("/run", { name: run, tick, agent }, isTurn ? "See it in the run" : "See the run"),
      ),
    ),
    facts({
      Run: runLink(run, tick),
      Agent: isTurn && amongItsTurns(trace),
      Policy: trace.policy,
      Tokens: tokens && whole(tokens),
      Cost: total("cost_usd") && dollars(total("cost_usd")),
      Request: h("code", trace.request_id),
    }),
    h(
      "div.with-aside",
      h(
        "ol.stages",
        stage("Observation", isTurn && observation(trace.observation, trace.messages)),
        stage("Steps", (trace.steps.length > 0 || unanswered) && steps(trace.steps, unanswered)),
        stage("Policy", tries.length > 0 && attempts(tries)),
        stage("Decision", isTurn && (trace.decision ? choice(trace.decision) : undecided(trace))),
        stage("Call", !isTurn && trace.tool_call && choice(trace.tool_call)),
        stage("Tool", trace.tool_attempts.length > 0 && attempts(trace.tool_attempts)),
        stage("Result", trace.tool_result && [outcome(trace.tool_result), happenings(trace.events)]),
      ),
      h(
        "aside.stack",
        !trace.is_driven && card("Try it another way", forking(run, tick)),
        card("Timings", timings(trace.timings)),
        card("In a terminal", command(["trace", trace.request_id])),
      ),
    ),
  );
}

function amongItsTurns({ run, agent_page: page, observation: { actor_id: id, turn } }) {
  const anchor = link("/agent", { run, id, page }, `${id}, turn ${whole(turn)}`);
  anchor.hash = `turn-${turn}`;
  return anchor;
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
