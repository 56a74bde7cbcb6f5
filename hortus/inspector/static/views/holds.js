// Whatever waits for a person.
import { get, keepDoing, post } from "../api.js";
import { fill, h, link } from "../dom.js";
import { observation } from "../evidence.js";
import { counted, whole } from "../format.js";
import { moveForm } from "../move_form.js";
import { agentLink, badge, block, command, empty, folded, heading, muted, runLink } from "../parts.js";
import { replyText } from "../steps.js";

const MOST_CARDS = 50;
const ANSWERS = {
  approved: { label: "Approve", told: "Approved." },
  denied: { label: "Deny", told: "Denied." },
  done: { label: "Resolve as done", told: "Resolved as done." },
  failed: { label: "Resolve as failed", told: "Resolved as failed." },
  retry: { label: "Retry", told: "It will be tried again." },
};

export function show(page) {
  const [list, rest] = [h("div.stack"), muted()];
  const calm = empty(
    "Nothing waits for you",
    muted("Approvals, turns to play, calls in doubt and errors that need a person appear here."),
  );
  const cards = new Map();
  calm.hidden = true;
  fill(page, heading("Holds"), calm, list, rest);

  // No card moves or goes, so that a click meant for one hold never lands on another.
  keepDoing(async () => {
    const askedAt = performance.now();
    const open = new Set((await get("holds")).holds);
    for (const [id, card] of cards) {
      // A hold that is there again after its answer has come back, and gets a new card.
      if (!open.has(id) || card.answeredAt < askedAt) {
        card.retire();
        cards.delete(id);
      }
    }
    for (const id of [...open].filter((each) => !cards.has(each)).slice(0, MOST_CARDS - cards.size)) {
      const { hold } = await get("hold", { id });
      if (hold) list.append(cards.set(id, new HoldCard(hold)).get(id).element);
    }
    const more = open.size - MOST_CARDS;
    rest.textContent = more > 0 ? `${counted(more, "more hold")} will appear as you answer these.` : "";
    calm.hidden = list.children.length > 0;
  });
}

class HoldCard {
  result = h("input", { placeholder: "What it returned, as JSON (optional)", "aria-label": "Result as JSON" });
  problem = h("p.note.bad", { role: "alert" });

  constructor(hold) {
    this.hold = hold;
    const controls = hold.observation
      ? moveForm(hold.observation.tools, (move) => this.send("play", move, `You chose ${move.action}.`))
      : this.buttons();
    this.footer = h("div.stack.tight", { tabindex: -1 }, controls, this.problem);
    const decision = hold.request_id && link("/decision", { id: hold.request_id }, "Open the decision");
    this.element = h(
      "section.card.hold",
      h(
        "div.inline",
        h("h2", runLink(hold.run)),
        badge(hold.kind),
        h("code.muted", hold.id),
        h("span.actions", decision),
      ),
      asker(hold),
      !hold.observation && h("p.said", hold.message),
      hold.tool && [h("h3", hold.tool), block(hold.arguments)],
      hold.observation && observation(hold.observation, hold.asker?.messages, { isBriefing: true }),
      hold.traceback && folded("Traceback", block(hold.traceback)),
      hold.letter && folded("The message that could not be handled", block(hold.letter)),
      this.footer,
    );
  }

  buttons() {
    const button = (answer) => {
      const { label, told } = ANSWERS[answer];
      const onclick = () => this.send("settle", { answer, result: answer === "done" ? this.result.value : "" }, told);
      return h(answer === "approved" ? "button.primary" : "button", { onclick }, label);
    };
    return h("div.answers", this.hold.answers.includes("done") && this.result, this.hold.answers.map(button));
  }

  async send(route, answer, told) {
    this.isAnswering = true;
    try {
      const { resume } = await post(route, { id: this.hold.id, ...answer });
      this.answeredAt = performance.now();
      this.close(h("p", h("strong", told), resume && " The run goes on with:"), resume && command(resume.words));
      this.footer.focus();
    } catch (error) {
      this.isAnswering = false;
      this.problem.textContent = error.message;
    }
  }

  retire() {
    if (!this.isAnswering) this.close(muted("This was settled elsewhere."), this.problem);
  }

  close(...content) {
    this.footer.style.minHeight = `${this.footer.offsetHeight}px`;
    fill(this.footer, h("div.split", content));
  }
}

function asker({ run, tool, request_id: request, asker: who, observation: isTurn }) {
  if (!who) return !request && muted("This concerns the whole run, and no single agent.");
  const { actor_id: agent, tick, decision, last_reply: step } = who;
  const doing = tool ? `asks to call ${tool}` : isTurn ? "is to move" : "is held";
  const because = (source, text) => text && h("blockquote", h("cite", source), text);
  const reasons = [
    because("its goal", decision?.goal),
    because("its reason", decision?.reason),
    !decision && step && because("its model's last reply", replyText(step) || step.reasoning),
  ].filter(Boolean);
  const heard = who.messages.at(-1);
  return [
    h("p.lead", agentLink(run, agent), ` ${doing} at tick ${whole(tick)}.`),
    reasons,
    tool &&
      !reasons.length && [muted("It gave no reason."), heard && because(`it heard from ${heard.sender}`, heard.text)],
  ];
}
