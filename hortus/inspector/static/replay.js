// The replay page. Its address can name a tick to open at, as in page.html#tick=40.
import { Stage } from "./drawing.js";
import { tellingApart } from "./format.js";
import { approximate, parse } from "./json.js";

// The page joins its modules into one, so this block keeps its names apart from theirs.
{
  const byId = (id) => document.getElementById(id);
  const { facts, frames } = parse(byId("data").textContent);
  const stage = new Stage(byId("stage"));
  const last = frames.length - 1;
  let [at, timer] = [0, null];

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  // Gives a function that shows the metric as it is at a frame.
  function chart(name) {
    const values = frames.map((frame) => approximate(frame.metrics[name]) ?? null);
    const known = values.filter((value) => value !== null);
    const [low, high] = [Math.min, Math.max].map((pick) => known.reduce((a, b) => pick(a, b), known[0]));
    const [figure, canvas] = [element("strong", {}), element("canvas", { width: 300, height: 70 })];
    const title = element("h2", {}, name.replaceAll("_", " "));
    byId("metrics").append(element("div", { className: "card" }, title, figure, canvas));
    const pen = canvas.getContext("2d");
    const stroke = (until, colour) => {
      const strokeStyle = getComputedStyle(canvas).getPropertyValue(colour);
      Object.assign(pen, { strokeStyle, lineWidth: 4, lineJoin: "round", lineCap: "round" });
      pen.beginPath();
      for (let i = 0; i <= until; i++) {
        const place = [4 + (292 * i) / (last || 1), 64 - (58 * (values[i] - low)) / (high - low || 1)];
        if (values[i] !== null) pen[values[i - 1] === null ? "moveTo" : "lineTo"](...place);
      }
      pen.stroke();
    };
    return () => {
      figure.textContent = tellingApart([low, high, values[at - 1], values[at]])(frames[at].metrics[name]);
      pen.clearRect(0, 0, canvas.width, canvas.height);
      stroke(last, "--line");
      stroke(at, "--accent");
    };
  }

  function eventRow([actor, kind, payload, requestId]) {
    const refused = kind.endsWith("_REJECTED");
    const fields = Object.entries(payload).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
    const detail = element("span", {}, refused && payload.code ? payload.code : fields.join(" "));
    const properties = { className: refused ? "refused" : "", title: `hortus trace ${requestId}` };
    return element("li", properties, element("b", {}, actor), kind, detail);
  }

  function show(index, glideMs = 0) {
    at = Math.max(0, Math.min(index, last));
    const { tick, picture, events, omitted, failure } = frames[at];
    stage.show(picture, { before: frames[at - 1]?.picture, glideMs });
    byId("scrubber").value = at;
    byId("tick").value = `tick ${tick} of ${frames[last].tick}`;
    byId("failure").textContent = failure && `There are no metrics at this tick. ${failure}`;
    const more = omitted ? [element("li", {}, `and ${omitted.toLocaleString("en")} more`)] : [];
    byId("events").replaceChildren(...events.map(eventRow), ...more);
    for (const redraw of charts) redraw();
  }

  function pause() {
    clearTimeout(timer);
    timer = null;
    byId("play").textContent = "Play";
  }

  function play() {
    const frameMs = 1000 / byId("speed").value;
    byId("play").textContent = "Pause";
    show(at < last ? at + 1 : 0, frameMs);
    if (at < last) timer = setTimeout(play, frameMs);
    else pause();
  }

  function seek(index) {
    pause();
    show(index);
  }

  for (const [name, value] of Object.entries(facts)) {
    byId("facts").append(element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  }
  const charts = [...new Set(frames.flatMap((frame) => Object.keys(frame.metrics)))].map(chart);
  byId("legend").hidden = frames[0].picture.kind !== "tiles";
  byId("tick").style.minWidth = `${8 + 2 * String(frames[last].tick).length}ch`; // The scrubber must not move.
  byId("scrubber").max = last;
  byId("scrubber").oninput = (event) => seek(Number(event.target.value));
  byId("play").onclick = () => (timer ? pause() : play());
  // These keys work whichever control has the focus. Enter still presses a button, and ↑ and ↓ choose a speed.
  document.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === " ") byId("play").click();
    else if (event.key === "ArrowLeft") seek(at - 1);
    else if (event.key === "ArrowRight") seek(at + 1);
    else return;
    event.preventDefault();
  };

  const asked = new URLSearchParams(location.hash.slice(1)).get("tick");
  show(asked === null ? 0 : frames.findLastIndex((frame) => frame.tick <= Number(asked)));
  if (asked === null) play();
}
