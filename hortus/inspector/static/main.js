// Each view is a page of its own, so the browser's history, tabs and bookmarks work as they always do.
import { get, keepDoing, query } from "./api.js";
import { h, link } from "./dom.js";
import { empty } from "./parts.js";

const VIEWS = { "/": "runs", "/run": "run", "/decision": "decision", "/compare": "compare", "/holds": "holds" };
const page = document.querySelector("main");

document.querySelector(`nav a[href="${location.pathname}"]`)?.setAttribute("aria-current", "page");

keepDoing(async () => {
  const { holds } = await get("holds");
  Object.assign(document.querySelector("#hold-count"), { textContent: holds.length, hidden: !holds.length });
}, 3000);

try {
  const { show } = await import(`./views/${VIEWS[location.pathname]}.js`);
  await show(page, query());
} catch (error) {
  page.replaceChildren(empty("This cannot be shown", h("p", error.message), link("/", {}, "See all runs")));
}
