// The tick that a page shows: a slider, a number, and playing.
import { coalesced, remember, sleep } from "./api.js";
import { h, svg } from "./dom.js";
import { whole } from "./format.js";

const ICONS = {
  Play: "M5 2.5v11l9-5.5z",
  Pause: "M4 3h3v10H4zM9 3h3v10H9z",
  "Previous tick": "M3 3h2v10H3zM13 3v10L6 8z",
  "Next tick": "M11 3h2v10h-2zM3 3v10l7-5z",
};

function label(button, name) {
  button.title = button.ariaLabel = name;
  button.replaceChildren(svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[name] })));
  return button;
}

export class Scrubber {
  isPlaying = false;
  isTouched = false;

  /** `onTick(tick, glideMs)` shows a tick. While it is busy, ticks that are dragged past are skipped. */
  constructor({ tick, last, onTick }) {
    const seek = ({ target }) => target.value !== "" && this.seek(Number(target.value));
    const speeds = [1, 4, 10, 30].map((each) => h("option", { value: each, selected: each === 4 }, `${each}/s`));
    this.slider = h("input", { type: "range", min: 0, "aria-label": "Tick", oninput: seek });
    this.field = h("input", { type: "number", min: 0, "aria-label": "Go to tick", onchange: seek });
    this.speed = h("select", { "aria-label": "Ticks per second" }, speeds);
    this.total = h("span.muted");
    this.button = label(h("button.icon.primary", { onclick: () => this.toggle() }), "Play");
    this.element = h(
      "div.card.scrubber",
      this.button,
      label(h("button.icon", { onclick: () => this.seek(this.tick - 1) }), "Previous tick"),
      label(h("button.icon", { onclick: () => this.seek(this.tick + 1) }), "Next tick"),
      this.slider,
      h("span.place", "Tick", this.field, this.total),
      this.speed,
    );
    this.redraw = coalesced(() => onTick(this.tick, this.isPlaying ? this.stepMs : 0));
    this.extend(last);
    this.move(tick);
    addEventListener("keydown", (event) => this.press(event));
  }

  get stepMs() {
    return 1000 / this.speed.value;
  }

  extend(last) {
    this.last = this.slider.max = this.field.max = last;
    this.total.textContent = `of ${whole(last)}`;
  }

  /** The user's own choice, which stops playing and goes into the URL. */
  seek(tick) {
    this.isTouched = true;
    this.stop();
    this.field.value = "";
    this.move(tick);
    remember({ tick: this.tick });
  }

  move(tick) {
    this.tick = this.slider.value = Math.max(0, Math.min(Math.round(tick) || 0, this.last));
    const isBeingTyped = this.field === document.activeElement && this.field.value !== "";
    if (!isBeingTyped) this.field.value = this.tick;
    return this.redraw();
  }

  async toggle() {
    if (this.isPlaying) return this.stop();
    const turn = (this.turn = Symbol());
    this.isPlaying = this.isTouched = true;
    label(this.button, "Pause");
    let next = this.tick < this.last ? this.tick + 1 : 0;
    while (this.turn === turn && next <= this.last) {
      remember({ tick: next });
      await Promise.all([this.move(next++), sleep(this.stepMs)]);
    }
    if (this.turn === turn) this.stop();
  }

  stop() {
    this.turn = null;
    this.isPlaying = false;
    label(this.button, "Play");
  }

  press(event) {
    const isTaken = event.target.matches("input:not([type=range]), textarea");
    if (isTaken || event.altKey || event.ctrlKey || event.metaKey) return;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) this.seek(this.tick + step * (event.shiftKey ? 10 : 1));
    else if (event.key === " " && !event.target.matches("button, summary, select")) this.toggle();
    else return;
    event.preventDefault();
  }
}
