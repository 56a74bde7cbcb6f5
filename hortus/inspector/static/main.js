// Each view is a page of its own, so the browser's history, tabs and bookmarks work as they always do.
import { get, keepDoing, query } from "./api.js";
import { h, link } from "./dom.js";
import { empty, shell } from "./parts.js";

const view = location.pathname.slice(1) || "runs";
const page = document.querySelector("main");

document.querySelector(`.bar nav a[href="${location.pathname}"]`)?.setAttribute("aria-current", "page");

keepDoing(async () => {
  const { holds } = await get("holds");
  Object.assign(document.querySelector("#hold-count"), { textContent: holds.length, hidden: !holds.length });
}, 3000);

try {
  const [{ show }, commands] = await Promise.all([import(`./views/${view}.js`), get("shell")]);
  Object.assign(shell, commands);
  await show(page, query());
} catch (error) {
  page.replaceChildren(empty("This cannot be shown", h("p", error.message), link("/", {}, "See all runs")));
}
