// Turns events into the stretches of time that a session spent in each state.

import { toneOf } from "./verdict.js";

/**
 * @import { Tone } from "./verdict.js"
 * @typedef {{ tone: Tone, from: number, to: number }} Span a death has no length
 * @typedef {{ at: number, tone: Tone, isDead: boolean } | { at: number, isReachable: boolean }} Mark
 */

export const STATE_KINDS = ["started", "state"];
export const PRESENCE_KINDS = ["host_online", "host_lost", "host_offline", "hub_restarted", "revoked", "forgotten"];

/**
 * @param {{ state: State | null, liveness: Liveness | null }} verdict
 * @param {string} time
 * @returns {Mark}
 */
export function stateMark({ state, liveness }, time) {
  return { at: Date.parse(time), tone: toneOf(state ?? "unknown", liveness), isDead: liveness === "dead" };
}

/**
 * @param {FleetEvent} event of one of `STATE_KINDS` or `PRESENCE_KINDS`
 * @returns {Mark}
 */
export function markOf(event) {
  if (STATE_KINDS.includes(event.kind)) return stateMark(event, event.time);
  return { at: Date.parse(event.time), isReachable: event.kind === "host_online" };
}

/**
 * While its host was out of reach a session is unknown, until its agent says otherwise.
 * @param {Mark[]} marks the session's and its host's
 * @param {number} from
 * @param {number} to
 */
export function spansOf(marks, from, to) {
  /** @type {Span[]} */
  const spans = [];
  /** @type {Tone | undefined} */
  let reported;
  for (const mark of marks.toSorted((a, b) => a.at - b.at)) {
    if ("tone" in mark) reported = mark.tone;
    if (!reported) continue;
    const at = Math.min(mark.at, to);
    const isDeath = "tone" in mark && mark.isDead;
    const tone = "tone" in mark || mark.isReachable ? reported : "unknown";
    const last = spans.at(-1);
    if (last?.tone === tone && !isDeath) continue;
    if (last) last.to = at;
    spans.push({ tone, from: at, to: isDeath ? at : to });
    if (isDeath) break;
  }
  return spans.filter((span) => span.to >= from).map((span) => ({ ...span, from: Math.max(span.from, from) }));
}

/**
 * @param {Span[]} spans
 * @param {Tone} tone
 */
export const timeIn = (spans, tone) => spans.reduce((sum, it) => sum + (it.tone === tone ? it.to - it.from : 0), 0);
