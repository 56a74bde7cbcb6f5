// Asking the server, now or again and again, and the page's own URL.
import { parse } from "./json.js";

export function url(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const query = () => Object.fromEntries(new URLSearchParams(location.search));

let changes = {};
let remembering;

/** Put this in the page's URL. Browsers refuse to do so for every tick of a run that plays. */
export function remember(more) {
  changes = { ...changes, ...more };
  const write = () => history.replaceState(null, "", url(location.pathname, { ...query(), ...changes }));
  if (remembering) return;
  write();
  remembering = setTimeout(() => {
    remembering = null;
    write();
  }, 350);
}

export const get = (route, parameters) => ask(route, url(`/api/${route}`, parameters));

export const post = (route, body) => ask(route, `/api/${route}`, { method: "POST", body: JSON.stringify(body) });

async function ask(route, address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The inspector does not answer. Is hortus ui still running?");
  });
  if (response.headers.get("content-type") !== "application/json") {
    throw new Error("The inspector failed. Its terminal says why.");
  }
  const body = parse(await response.text());
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

const troubles = new Map();

/** `task`, with its failure shown at the top of the page until it next succeeds. */
export const watched = (task) => async () => {
  try {
    await task();
    troubles.delete(task);
  } catch (error) {
    troubles.set(task, error.message);
  }
  const [textContent] = troubles.values();
  Object.assign(document.querySelector("#trouble"), { textContent, hidden: !troubles.size });
};

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** While the page is in sight. A slow task gets longer pauses, since the runs have first call on the machine. */
export async function keepDoing(task, everyMs = 1000) {
  const attempt = watched(task);
  for (let isFirst = true; ; isFirst = false) {
    const began = performance.now();
    if (isFirst || !document.hidden) await attempt();
    await sleep(Math.max(everyMs, 3 * (performance.now() - began)));
  }
}

/** `task`, never twice at once. Calls that come meanwhile become one more, and resolve when that is done. */
export function coalesced(task) {
  const attempt = watched(task);
  let last = Promise.resolve();
  let next = null;
  return () =>
    (next ??= last =
      last.then(() => {
        next = null;
        return attempt();
      }));
}
