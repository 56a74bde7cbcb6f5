// The code that a run stored.
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { block, card, command, empty, facts, muted } from "../parts.js";
import { runHeader } from "../run_page.js";

const TODAY = { changed: "changed since", gone: "gone since" };

export async function show(page, { run: name }) {
  const [run, { files, values, packages }] = await Promise.all([get("run", { run: name }), get("code", { run: name })]);
  const versions = Object.entries(packages).map((pair) => pair.join(" "));
  const why = "Its code is built in or installed, or it was made by Hortus 0.1.0.";
  fill(
    page,
    runHeader(run),
    files.length
      ? card(
          "Stored code",
          facts({ "Values that it carries": values.join(", "), Packages: versions.join(", ") }),
          command(["code", name, "--diff"]),
        )
      : empty("This run stored no code", muted(why)),
    files.map(({ file, today, source }) =>
      h(
        "section.card",
        h("div.inline", h("h2", h("code", file)), today in TODAY && h("span.badge.warn", TODAY[today])),
        source === null ? muted("It was not stored, since it is too large or seems to hold a secret.") : block(source),
      ),
    ),
  );
}
