// The change that a `diff` decision asks about.

import { peek } from "../data/actions.js";
import { remote } from "../data/remote.js";
import { diffLines, folded } from "../lib/diff.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/words.js";
import { note } from "./bits.js";
import { paging } from "./more.js";

const FIRST_LINES = 300;

/**
 * @param {Session} session
 * @param {Prompt} prompt
 */
async function load(session, prompt) {
  const { diff, session: asking } = await peek(session);
  if (!diff || asking?.prompt?.id !== prompt.id) throw new Error("the session no longer asks about it");
  const lines = diffLines(diff.before, diff.after);
  const [added, removed] = ["+", "-"].map((sign) => lines.filter((line) => line.sign === sign).length);
  return { path: diff.file_path, lines: folded(lines), added, removed };
}

/** @param {import("../lib/diff.js").Line | number} line */
function row(line) {
  if (typeof line === "number") return h("div.fold", {}, count(line, "unchanged line"));
  const tag = { " ": "div", "+": "ins", "-": "del" }[line.sign];
  return h(tag, {}, h("span.number", {}, line.number), h("span.sign", {}, line.sign), h("code", {}, line.text));
}

/**
 * @param {Session} session
 * @param {Prompt} prompt
 */
export function diffOf(session, prompt) {
  const key = `diff ${session.id} ${prompt.id}`;
  const { value, error } = remote(key, prompt.id, () => load(session, prompt));
  if (!value) return { isShown: false, view: note(error ? `Cannot show the diff: ${error}` : "Fetching the diff…") };
  const { path, lines, added, removed } = value;
  const { limit, more } = paging(key, lines.length, FIRST_LINES, "line", FIRST_LINES);
  const view = h(
    "figure.diff",
    {},
    h("figcaption", {}, h("bdi", {}, path), h("span.dim", {}, `+${added} −${removed}`)),
    h(
      "div.lines",
      { tabindex: 0, role: "group", "aria-label": `Changes to ${path}` },
      lines.slice(0, limit).map(row),
      more,
    ),
  );
  return { isShown: true, view };
}
