// Whatever waits for a person.
import { get, keepDoing, post } from "../api.js";
import { fill, h, link } from "../dom.js";
import { observation } from "../evidence.js";
import { badge, block, command, empty, folded, heading, muted, runLink } from "../parts.js";

const ANSWERS = {
  approved: { label: "Approve", told: "Approved." },
  denied: { label: "Deny", told: "Denied." },
  done: { label: "Resolve as done", told: "Resolved as done." },
  failed: { label: "Resolve as failed", told: "Resolved as failed." },
  retry: { label: "Retry", told: "It will be tried again." },
};

export function show(page) {
  const list = h("div.stack");
  const calm = empty(
    "Nothing waits for you",
    muted("Approvals, calls in doubt and errors that need a person appear here."),
  );
  const cards = new Map();
  calm.hidden = true;
  fill(page, heading("Holds"), calm, list);

  // No card moves or goes, so that a click meant for one hold never lands on another.
  keepDoing(async () => {
    const askedAt = performance.now();
    const { holds, store_options: storeOptions } = await get("holds");
    const open = new Set(holds.map((hold) => hold.id));
    for (const [id, card] of cards) {
      // A hold that is there again after its answer has come back, and gets a new card.
      if (!open.has(id) || card.answeredAt < askedAt) {
        card.retire();
        cards.delete(id);
      }
    }
    for (const hold of holds.filter((each) => !cards.has(each.id))) {
      cards.set(hold.id, new HoldCard(hold, storeOptions));
      list.append(cards.get(hold.id).element);
    }
    calm.hidden = list.children.length > 0;
  });
}

class HoldCard {
  constructor(hold, storeOptions) {
    Object.assign(this, { hold, storeOptions });
    this.result = h("input", { placeholder: "What it returned, as JSON (optional)", "aria-label": "Result as JSON" });
    this.problem = h("p.note.bad", { role: "alert" });
    const button = (answer) =>
      h(
        answer === "approved" ? "button.primary" : "button",
        { onclick: () => this.answer(answer) },
        ANSWERS[answer].label,
      );
    const controls = h("div.answers", hold.answers.includes("done") && this.result, hold.answers.map(button));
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
      h("p.said", hold.message),
      hold.tool && [h("h3", hold.tool), block(hold.arguments)],
      hold.observation && [observation(hold.observation), command(["answer", hold.id, "ACTION"], storeOptions)],
      hold.traceback && folded("Traceback", block(hold.traceback)),
      hold.letter && folded("The message that could not be handled", block(hold.letter)),
      this.footer,
    );
  }

  async answer(answer) {
    this.isAnswering = true;
    try {
      const run = await post("settle", {
        id: this.hold.id,
        answer,
        result: answer === "done" ? this.result.value : "",
      });
      this.answeredAt = performance.now();
      const resume = ["paused", "interrupted"].includes(run.status) && command(["resume", run.run], this.storeOptions);
      fill(
        this.footer,
        h("div.split", h("p", h("strong", ANSWERS[answer].told), resume && " The run goes on with:"), resume),
      );
      this.footer.focus();
    } catch (error) {
      this.isAnswering = false;
      this.problem.textContent = error.message;
    }
  }

  retire() {
    if (!this.isAnswering) fill(this.footer, h("div.answers", muted("This was settled elsewhere.")));
  }
}
