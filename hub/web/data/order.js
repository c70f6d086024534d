// The order of `sitrep ls`.

import { fleet } from "./fleet.js";

/** @import { Held } from "./fleet.js" */

const [WAITING, TROUBLE, FINISHED, LIVING, DEAD] = [0, 1, 2, 3, 4];
let cache = { version: -1, all: /** @type {Held[]} */ ([]), attention: /** @type {Held[]} */ ([]) };

/** @param {Session} session */
function group(session) {
  if (!session.attention) return session.liveness === "dead" ? DEAD : LIVING;
  const state = session.last_known_state ?? session.state;
  if (state === "waiting") return WAITING;
  return state === "ready" && session.liveness !== "stalled" ? FINISHED : TROUBLE;
}

/** @type {(a: string, b: string) => number} */
const byText = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

/** @type {(a: Held, b: Held) => number} */
function compare(a, b) {
  const rank = group(a);
  const bySince = rank === LIVING ? 0 : (a.sinceMs - b.sinceMs) * (rank === DEAD ? -1 : 1);
  return rank - group(b) || bySince || byText(a.host, b.host) || a.startedMs - b.startedMs || byText(a.id, b.id);
}

function current() {
  if (cache.version !== fleet.version) {
    const all = [...fleet.sessions.values()].sort(compare);
    cache = { version: fleet.version, all, attention: all.filter((session) => session.attention) };
  }
  return cache;
}

/** Those that need a person first, longest wait on top; then the living, by host; then the dead, newest first. */
export const sortedSessions = () => current().all;
export const needingAttention = () => current().attention;
export const sortedHosts = () => [...fleet.hosts.values()].sort((a, b) => byText(a.name, b.name));
