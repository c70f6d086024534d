// Pictures of states over time. Each state has its own thickness or pattern, as well as its colour.

import { timeIn } from "../data/spans.js";
import { h } from "../lib/dom.js";
import { DAY, HOUR, MINUTE, brief, clock, date, timeOfDay } from "../lib/time.js";

/**
 * @import { Span } from "../data/spans.js"
 * @import { Tone } from "../data/verdict.js"
 * @typedef {{ from: number, to: number }} Range
 */

export const WIDTH = 1000;
const MOST_TOOLTIPS = 30;
/** @type {Tone[]} later ones are drawn on top */
const TONES = ["unknown", "ready", "working", "stalled", "ended", "failed", "waiting"];
const STEPS = [MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 4 * HOUR, 12 * HOUR, DAY, 7 * DAY];

const isNarrow = () => innerWidth < 760;

/** @type {(at: number, range: Range) => number} */
const xOf = (at, { from, to }) => (WIDTH * (at - from)) / Math.max(1, to - from);

/** @type {(span: Span, range: Range) => string} */
function stroke(span, range) {
  // So that a short wait or a death can still be seen.
  const narrowest = isNarrow() ? 9 : 3;
  const start = Math.min(xOf(span.from, range), WIDTH - narrowest);
  return `M${start.toFixed(1)} 1H${Math.max(xOf(span.to, range), start + narrowest).toFixed(1)}`;
}

/**
 * Round moments in the local zone.
 * @param {Range} range
 */
function ticks({ from, to }) {
  const most = isNarrow() ? 5 : 10;
  const step = STEPS.find((step) => (to - from) / step <= most) ?? Math.ceil((to - from) / most / DAY) * DAY;
  const zoneMs = new Date(to).getTimezoneOffset() * MINUTE;
  const moments = [];
  for (let at = Math.ceil((from - zoneMs) / step) * step + zoneMs; at < to; at += step) moments.push(at);
  return moments.map((at) => ({ x: xOf(at, { from, to }), at, isDay: step >= DAY }));
}

/** @param {Range} range */
export const grid = (range) =>
  h("path.grid", {
    d: ticks(range)
      .map(({ x }) => `M${x.toFixed(1)} 0v2`)
      .join(""),
  });

/**
 * @param {string} label
 * @param {import("../lib/dom.js").Child[]} content drawn `WIDTH` wide and 2 high
 */
export function picture(label, ...content) {
  return h(
    "svg.lane",
    { viewBox: `0 0 ${WIDTH} 2`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    content,
  );
}

/**
 * @param {Span[]} spans
 * @param {Range} range
 */
export function lane(spans, range) {
  const tones = TONES.filter((tone) => spans.some((span) => span.tone === tone));
  const paths = tones.map((tone) => {
    const strokes = spans.filter((span) => span.tone === tone).map((span) => stroke(span, range));
    return h("path", { key: tone, "data-tone": tone, d: strokes.join("") });
  });
  const waits = spans.filter((span) => span.tone === "waiting").sort((a, b) => b.to - b.from - (a.to - a.from));
  const tooltips = waits
    .slice(0, MOST_TOOLTIPS)
    .map((span) =>
      h(
        "path.tooltip",
        { d: stroke(span, range) },
        h("title", {}, `waited ${brief(span.to - span.from)} from ${clock(span.from)}`),
      ),
    );
  return picture(tones.map((tone) => total(spans, tone)).join(", "), grid(range), paths, tooltips);
}

/** @type {(spans: Span[], tone: Tone) => string} */
const total = (spans, tone) => (timeIn(spans, tone) >= 1000 ? `${tone} ${brief(timeIn(spans, tone))}` : tone);

/** @param {Range} range */
export function axis(range) {
  const clearOfEdges = ticks(range).filter(({ x }) => x > 0.04 * WIDTH && x < 0.96 * WIDTH);
  const labels = clearOfEdges.map(({ x, at, isDay }) =>
    h("span", { vars: { at: `${(100 * x) / WIDTH}%` } }, isDay ? date(at) : timeOfDay(at)),
  );
  return h("div.axis", { "aria-hidden": "true" }, labels);
}

/** @param {Span[]} [spans] if given, only their states are listed, each with its total */
export function legend(spans) {
  const isNotable = (/** @type {Span} */ span) => span.tone !== "unknown" || span.to - span.from >= 1000;
  const tones = TONES.toReversed().filter((tone) => spans?.some((it) => it.tone === tone && isNotable(it)) ?? true);
  const items = tones.map((tone) => {
    const sample = h("path", { "data-tone": tone, d: tone === "ended" ? "M6 1h3" : "M0 1h15" });
    return h(
      "li",
      {},
      h("svg.lane", { viewBox: "0 0 15 2", "aria-hidden": "true" }, sample),
      spans ? total(spans, tone) : tone,
    );
  });
  return h("ul.legend", {}, items);
}
