// The fleet's recent hours, a lane for each session.

import { DAY, now } from "../lib/time.js";
import { fetchEvents } from "./api.js";
import { fleet } from "./fleet.js";
import { PRESENCE_KINDS, STATE_KINDS, markOf, spansOf, stateMark, timeIn } from "./spans.js";
import { title } from "./verdict.js";

/**
 * @import { Mark, Span } from "./spans.js"
 * @typedef {{ id: string, host: string, title: string, spans: Span[], waitedMs: number }} Lane
 * @typedef {{ from: number, to: number, lanes: Lane[], isCutShort: boolean }} Day lanes that waited longest come first
 */

const MOST_EVENTS = 50_000;

/**
 * @param {number} lengthMs
 * @returns {Promise<Day>}
 */
export async function loadDay(lengthMs) {
  const to = now();
  // The day before tells what state each session was in at the start.
  const since = new Date(to - lengthMs - DAY).toISOString();
  const events = await fetchEvents({
    since,
    kind: [...STATE_KINDS, ...PRESENCE_KINDS].join(),
    limit: `${MOST_EVENTS}`,
  });
  const knownFrom = events.length < MOST_EVENTS ? 0 : Date.parse(events[0].time);
  const from = Math.max(to - lengthMs, knownFrom);

  /** @type {Map<string, Mark[]>} by session id or host name */
  const marks = new Map();
  /** @type {Map<string, string>} */
  const titles = new Map();
  for (const event of events) {
    const subject = event.session ?? event.host ?? "";
    if (!marks.get(subject)?.push(markOf(event))) marks.set(subject, [markOf(event)]);
    if (event.session) titles.set(subject, event.task ?? titles.get(subject) ?? subject);
  }
  for (const session of fleet.sessions.values()) {
    titles.set(session.id, title(session));
    if (!marks.has(session.id)) marks.set(session.id, [stateMark(session, session.since)]);
  }
  const lanes = [...titles].map(([id, title]) => {
    const host = id.split("/")[0];
    const spans = spansOf([...(marks.get(id) ?? []), ...(marks.get(host) ?? [])], from, to);
    return { id, host, title, spans, waitedMs: timeIn(spans, "waiting") };
  });
  const shown = lanes.filter((lane) => lane.spans.length > 0).sort((a, b) => b.waitedMs - a.waitedMs);
  const firstAt = shown.reduce((first, lane) => Math.min(first, lane.spans[0].from), to);
  return { from: firstAt, to, lanes: shown, isCutShort: knownFrom > to - lengthMs };
}
