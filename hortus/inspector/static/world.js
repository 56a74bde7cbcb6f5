// A run's world at one tick, or the reason why it cannot be shown.
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { Stage } from "./drawing.js";
import { muted, note } from "./parts.js";

export class WorldPanel {
  element = h("div.world");
  drawn = h("div");

  constructor(run, { onAgent } = {}) {
    this.run = run;
    this.stage = new Stage(this.drawn, { onAgent });
  }

  /** Gives the world's metrics at that tick. */
  async show(tick, glideMs) {
    if (!this.run.world) {
      fill(this.element, muted("This run has no world. Its agents talk, remember and use tools."));
      return {};
    }
    const frame = await get("frame", { run: this.run.run, tick });
    if (frame.note) {
      fill(
        this.element,
        note("The world cannot be shown. ", frame.note),
        muted("Its events and decisions are all here."),
      );
      return {};
    }
    if (this.drawn.parentNode !== this.element) fill(this.element, this.drawn);
    this.stage.show(frame.picture, { before: frame.before, glideMs });
    return frame.metrics;
  }
}
