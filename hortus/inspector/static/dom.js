// Building elements. A string becomes a text node, so nothing that a run holds can act as markup.
import { url } from "./api.js";

const SVG = "http://www.w3.org/2000/svg";

/** h("a.button", { href, onclick }, "text", child). The attributes are optional, and empty children are skipped. */
export const h = (selector, ...content) => build((tag) => document.createElement(tag), selector, content);

export const svg = (selector, ...content) => build((tag) => document.createElementNS(SVG, tag), selector, content);

function build(create, selector, content) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children(content));
  return element;
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;
const children = (content) => content.flat(Infinity).filter((child) => isPresent(child) && child !== "");

export const link = (path, parameters, ...content) => h("a", { href: url(path, parameters) }, ...content);

export const fill = (container, ...content) => container.replaceChildren(...children(content));

/** Like `fill`, for a part that is live: what is the same stays untouched, and the keyboard keeps its place. */
export function refresh(container, ...content) {
  const [fresh, present] = [children(content), container.childNodes];
  if (fresh.length === present.length && fresh.every((node, i) => present[i].isEqualNode(node))) return;
  const stops = () => [...container.querySelectorAll("a, button, summary")];
  const place = stops().indexOf(document.activeElement);
  container.replaceChildren(...fresh);
  stops()[place]?.focus({ preventScroll: true });
}
