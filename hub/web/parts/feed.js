// A session's progress feed and its history.

import { toneOf } from "../data/verdict.js";
import { h } from "../lib/dom.js";
import { option, setOptions } from "../lib/router.js";
import { clock } from "../lib/time.js";
import { dotted, spaced } from "../lib/words.js";
import { meter, note, panel, segments } from "./bits.js";
import { icon } from "./icons.js";
import { paging } from "./more.js";

/** @type {Record<string, import("./icons.js").IconName | undefined>} */
const CATEGORY_ICONS = { warning: "stalled", error: "failed", success: "ready", milestone: "milestone" };

/** @param {FleetEvent} event */
const when = ({ time }) => h("time.dim", { datetime: time, title: new Date(time).toLocaleString() }, clock(time));

/** @type {(label: string, names: string[]) => import("../lib/dom.js").Child} */
const nameList = (label, names) =>
  names.length > 0 &&
  h(
    "p.names",
    {},
    label,
    names.map((name) => h("code.tag", {}, name)),
  );

/** @param {ProgressEntry} entry */
function details({ detail, files_changed, tools_used }) {
  return [detail && h("p.detail", {}, detail), nameList("Files", files_changed), nameList("Tools", tools_used)];
}

/**
 * @param {string} id
 * @param {FleetEvent[]} events oldest first
 */
export function progressPanel(id, events) {
  const isDetailed = option("feed") === "detailed";
  const entries = events.flatMap((event) => (event.entry ? [{ event, entry: event.entry }] : [])).reverse();
  const { limit, more } = paging(`progress ${id}`, entries.length, 15, "update");
  const items = entries.slice(0, limit).map(({ event, entry }) => {
    const shape = CATEGORY_ICONS[entry.category] ?? "info";
    return h(
      "li",
      { key: event.revision },
      h(
        "span.state",
        { "data-tone": shape, role: "img", "aria-label": entry.category, title: entry.category },
        icon(shape),
      ),
      h("div", {}, h("p", {}, entry.summary, meter(entry.progress)), isDetailed && details(entry)),
      when(event),
    );
  });
  const levels = segments(
    "Detail",
    [
      ["", "Brief"],
      ["detailed", "Detailed"],
    ],
    option("feed"),
    (feed) => setOptions({ feed }),
  );
  if (items.length === 0) return panel("Progress", null, note("It has reported none."));
  return panel("Progress", levels, h("ol.feed", {}, items), more);
}

/** @param {FleetEvent} event */
function historyItem(event) {
  const { kind, state, liveness, reason, actor } = event;
  const tone = state && (kind === "state" || kind === "started") ? toneOf(state, liveness) : null;
  const stateWords = dotted(
    kind === "started" && kind,
    state,
    liveness === "stalled" && liveness,
    spaced(reason ?? ""),
  );
  const detail = kind === "task" ? event.task : kind === "report" ? event.summary : event.detail;
  return h(
    "li",
    { key: event.revision },
    h("span.state", { "data-tone": tone }, icon(tone ?? "info")),
    h(
      "div",
      {},
      h("p", {}, tone ? stateWords : spaced(kind), actor && ` by ${actor}`),
      detail && h("p.detail", {}, detail),
    ),
    when(event),
  );
}

/**
 * @param {string} id
 * @param {FleetEvent[]} events oldest first
 */
export function historyPanel(id, events) {
  const shown = events.filter((event) => !event.entry).reverse();
  const { limit, more } = paging(`history ${id}`, shown.length, 8, "event");
  return panel("History", null, h("ol.feed", {}, shown.slice(0, limit).map(historyItem)), more);
}
