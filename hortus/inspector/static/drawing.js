// Shows the pictures of pictures.py. What a run holds reaches the page as text, never as markup.
//
//   const stage = new Stage(element, { onAgent: (id) => ... });
//   stage.show(picture, { before, glideMs });   // `before` is the picture a tick earlier, if there is one
//
// Its styles are in drawing.css.
import { isLong } from "./json.js";

const COLOURS = {
  ground: ["#e4edcf", "#dfe9c8"],
  hedge: "#4d7c4a",
  leaf: "#639659",
  water: "#4aa3df",
  ripple: "#b5e0fa",
  dry: "#cdb88c",
  content: "#6a4fc9",
  thirsty: "#e8792b",
};
const LARGEST_CELL = 44;
const LARGEST_CANVAS = 4096;
const FINE_FROM = 8; // Smaller cells are plain squares.
const ROWS_AT_ONCE = 200;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function disc(pen, x, y, radius, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

class Tiles {
  constructor(onAgent) {
    this.element = element("canvas", "stage-tiles");
    this.element.setAttribute("role", "img");
    this.terrain = document.createElement("canvas");
    this.element.onmousemove = (event) => this.point(this.agentAt(event));
    this.element.onmouseleave = () => this.point(null);
    this.element.onclick = (event) => {
      const id = this.agentAt(event);
      if (id !== null) onAgent?.(id);
    };
  }

  show(picture, { before, glideMs = 0 }) {
    this.picture = picture;
    this.layTerrain(picture.rows);
    this.element.setAttribute("aria-label", `A garden with ${picture.agents.length} agents`);
    cancelAnimationFrame(this.animation);
    const glides = before && glideMs && !matchMedia("(prefers-reduced-motion: reduce)").matches;
    const began = performance.now();
    const glide = () => {
      const share = glides ? Math.min((performance.now() - began) / glideMs, 1) : 1;
      this.paint(share < 1 ? before.agents : picture.agents, share);
      if (share < 1) this.animation = requestAnimationFrame(glide);
    };
    glide();
  }

  layTerrain(rows) {
    const land = rows.join("\n").replaceAll("@", ".");
    if (land === this.land) return;
    this.land = land;
    const [width, height] = [rows[0].length, rows.length];
    const cell = Math.max(1, Math.min(2 * LARGEST_CELL, Math.floor(LARGEST_CANVAS / Math.max(width, height))));
    this.cell = cell;
    for (const canvas of [this.terrain, this.element]) [canvas.width, canvas.height] = [width * cell, height * cell];
    this.element.style.width = `min(100%, ${width * LARGEST_CELL}px, ${(70 * width) / height}vh)`;

    const pen = this.terrain.getContext("2d");
    const eachCell = (visit) => rows.forEach((row, y) => [...row].forEach((symbol, x) => visit(symbol, x, y)));
    eachCell((_, x, y) => {
      pen.fillStyle = COLOURS.ground[(x + y) % 2];
      pen.fillRect(x * cell, y * cell, cell, cell);
    });
    eachCell((symbol, x, y) => {
      pen.fillStyle = { "#": COLOURS.hedge, "~": COLOURS.water, _: COLOURS.dry }[symbol] ?? "transparent";
      if (symbol === "." || symbol === "@") return;
      if (cell < FINE_FROM) return pen.fillRect(x * cell, y * cell, cell, cell);
      // Each cell reaches into its like to the east and the south, so that hedges and ponds join up.
      const [east, south] = [rows[y][x + 1] === symbol, rows[y + 1]?.[x] === symbol];
      pen.beginPath();
      pen.roundRect((x + 0.07) * cell, (y + 0.07) * cell, (0.86 + east) * cell, 0.86 * cell, 0.3 * cell);
      pen.roundRect((x + 0.07) * cell, (y + 0.07) * cell, 0.86 * cell, (0.86 + south) * cell, 0.3 * cell);
      pen.fill();
    });
    if (cell >= FINE_FROM) eachCell((symbol, x, y) => this.adorn(pen, symbol, x * cell, y * cell));
  }

  adorn(pen, symbol, left, top) {
    const cell = this.cell;
    if (symbol === "#") {
      disc(pen, left + 0.38 * cell, top + 0.38 * cell, 0.13 * cell, COLOURS.leaf);
      disc(pen, left + 0.65 * cell, top + 0.62 * cell, 0.09 * cell, COLOURS.leaf);
    } else if (symbol === "~") {
      Object.assign(pen, { strokeStyle: COLOURS.ripple, lineWidth: 0.06 * cell, lineCap: "round" });
      pen.beginPath();
      pen.moveTo(left + 0.28 * cell, top + 0.5 * cell);
      pen.bezierCurveTo(...[0.45, 0.28, 0.55, 0.72, 0.72, 0.5].map((at, i) => (i % 2 ? top : left) + at * cell));
      pen.stroke();
    }
  }

  paint(from, share) {
    const { cell, picture } = this;
    const pen = this.element.getContext("2d");
    pen.drawImage(this.terrain, 0, 0);
    Object.assign(pen, { font: `600 ${0.3 * cell}px system-ui, sans-serif`, textAlign: "center" });
    picture.agents.forEach(([id, toX, toY, thirst], seat) => {
      const [, fromX, fromY] = from[seat];
      const x = (fromX + (toX - fromX) * share + 0.5) * cell;
      const y = (fromY + (toY - fromY) * share + 0.5) * cell;
      if (id === this.pointed) {
        const reach = (picture.sight + 0.5) * cell;
        pen.fillStyle = "#6a4fc922";
        pen.fillRect(x - reach, y - reach, 2 * reach, 2 * reach);
      }
      disc(pen, x, y, 0.47 * cell, "#fff");
      disc(pen, x, y, 0.4 * cell, thirst >= 1 ? COLOURS.thirsty : COLOURS.content);
      pen.fillStyle = "#fff";
      if (cell >= 4 * FINE_FROM && id.length <= 4) pen.fillText(id, x, y + 0.1 * cell, 0.7 * cell);
    });
  }

  agentAt({ offsetX, offsetY }) {
    const scale = this.picture.rows[0].length / this.element.clientWidth;
    const [x, y] = [Math.floor(offsetX * scale), Math.floor(offsetY * scale)];
    return this.picture.agents.find((agent) => agent[1] === x && agent[2] === y)?.[0] ?? null;
  }

  point(id) {
    if (id === this.pointed) return;
    this.pointed = id;
    this.element.title = id ?? "";
    this.paint(this.picture.agents, 1);
  }
}

class Text {
  element = element("pre", "stage-text");

  show(picture) {
    this.element.textContent = picture.text;
  }
}

// Branches are built when they are opened, and stay open from one tick to the next.
class Tree {
  element = element("div", "stage-tree");
  opened = new Map();

  show(picture, { before }) {
    const state = isBranch(picture.state) ? picture.state : { state: picture.state };
    const earlier = before ? (isBranch(before.state) ? before.state : { state: before.state }) : state;
    this.element.replaceChildren(...this.rows(state, earlier, []));
  }

  rows(branch, earlier, path, first = 0) {
    const keys = Object.keys(branch);
    const rows = keys
      .slice(first, first + ROWS_AT_ONCE)
      .map((key) => this.row(key, branch[key], isBranch(earlier) ? earlier[key] : undefined, [...path, key]));
    const next = first + ROWS_AT_ONCE;
    if (next < keys.length) {
      const more = element("button", "stage-more", `${(keys.length - next).toLocaleString()} more`);
      more.onclick = () => more.replaceWith(...this.rows(branch, earlier, path, next));
      rows.push(more);
    }
    return rows;
  }

  row(key, value, earlier, path) {
    const changed = value !== earlier && JSON.stringify(value) !== JSON.stringify(earlier);
    const label = element("span", changed ? "stage-key changed" : "stage-key", key);
    if (!isBranch(value)) {
      const was = changed && earlier !== undefined && !isBranch(earlier);
      const old = was ? [element("del", "", JSON.stringify(earlier))] : [];
      return element("div", "stage-leaf", label, JSON.stringify(value), ...old);
    }
    const size = Object.keys(value).length;
    const count = element("span", "stage-count", Array.isArray(value) ? `[${size}]` : `{${size}}`);
    const details = element("details", "", element("summary", "", label, count));
    const fill = () => details.children.length > 1 || details.append(...this.rows(value, earlier, path));
    const place = JSON.stringify(path);
    details.open = this.opened.get(place) ?? path.length === 1;
    if (details.open) fill();
    details.firstChild.onclick = () => {
      this.opened.set(place, !details.open);
      fill();
    };
    return details;
  }
}

const isBranch = (value) => value !== null && typeof value === "object" && !isLong(value);
const VIEWS = { tiles: Tiles, text: Text, tree: Tree };

export class Stage {
  constructor(container, { onAgent } = {}) {
    Object.assign(this, { container, onAgent });
  }

  show(picture, { before, glideMs } = {}) {
    if (picture.kind !== this.kind) {
      this.kind = picture.kind;
      this.view = new VIEWS[picture.kind](this.onAgent);
      this.container.replaceChildren(this.view.element);
    }
    this.view.show(picture, { before: before?.kind === picture.kind ? before : undefined, glideMs });
  }
}
