// What the page knows of the fleet, and how the hub's messages change it.

import { setClock } from "../lib/time.js";
import { noteChange, noteMissed } from "./missed.js";

/**
 * A session, with what sorting and searching need worked out once.
 * @typedef {Session & { sinceMs: number, startedMs: number, revision: number, words?: string }} Held
 */

export const fleet = {
  /** @type {"connecting" | "live" | "lost" | "logged_out"} */
  link: "connecting",
  /** On the hub's clock: the last moment at which all this was known to be true. */
  vouchedAt: 0,
  /** @type {Me | null} */
  me: null,
  isAway: false,
  hasSnapshot: false,
  /** Rises with each change. */
  version: 0,
  /** @type {Map<string, Held>} */
  sessions: new Map(),
  /** @type {Map<string, Host>} */
  hosts: new Map(),
};

/**
 * A snapshot fills spare maps, so that half of one is never shown.
 * @type {Pick<typeof fleet, "sessions" | "hosts"> | null}
 */
let spare = null;

export const isLive = () => fleet.link === "live";
export const canAct = () => fleet.me?.can_act === true;

/**
 * @param {Session} session
 * @param {number} revision
 * @returns {Held}
 */
export function hold(session, revision) {
  return Object.assign(session, {
    sinceMs: Date.parse(session.since),
    startedMs: Date.parse(session.started_at),
    revision,
  });
}

/** @param {Message} message */
export function apply(message) {
  switch (message.type) {
    case "heartbeat":
      return setClock(message.now);
    case "audience":
      fleet.isAway = message.away;
      return;
    case "progress_update":
      if (fleet.link === "lost") noteMissed({ session: message.session, text: message.summary });
      return;
    case "reset":
      spare = { sessions: new Map(), hosts: new Map() };
      return;
    case "synced":
      Object.assign(fleet, spare, { link: "live", hasSnapshot: true });
      spare = null;
      break;
    case "upsert":
    case "remove": {
      const { sessions, hosts } = spare ?? fleet;
      const { session, host } = message;
      if (message.type === "remove") {
        if (session) sessions.delete(session.id);
        if (host) hosts.delete(host.name);
      } else if (session) {
        if (fleet.link === "lost" && fleet.hasSnapshot) noteChange(fleet.sessions.get(session.id), session);
        sessions.set(session.id, hold(session, message.revision));
      } else if (host) {
        hosts.set(host.name, host);
      }
      if (spare) return;
    }
  }
  fleet.version++;
}

export function forgetAll() {
  Object.assign(fleet, { link: "logged_out", me: null, hasSnapshot: false, sessions: new Map(), hosts: new Map() });
  fleet.version++;
}
