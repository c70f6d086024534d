// What the pages say of a session or a host. The words are those of `sitrep ls` and `sitrep hosts`.

import { age, now } from "../lib/time.js";
import { dotted, spaced } from "../lib/words.js";
import { isLive } from "./fleet.js";

/** @typedef {State | "stalled"} Tone picks a colour and a shape */

/**
 * With the hub lost, only a death is still known to be true.
 * @param {Session} session
 * @returns {State}
 */
export const shownState = (session) => (isLive() || session.liveness === "dead" ? session.state : "unknown");

/**
 * Whether its process is known to exist now.
 * @param {Session} session
 */
export const isGoingOn = ({ liveness }) => isLive() && (liveness === "alive" || liveness === "stalled");

/**
 * @param {State} state
 * @param {Liveness | null} liveness
 * @returns {Tone}
 */
export const toneOf = (state, liveness) =>
  liveness === "stalled" && (state === "working" || state === "ready") ? "stalled" : state;

/**
 * @param {Session} session
 * @returns {{ tone: Tone, words: string }}
 */
export function verdict(session) {
  const { state, liveness, last_known_state } = session;
  if (shownState(session) === "unknown") {
    const was = last_known_state ?? state;
    return { tone: "unknown", words: was === "unknown" ? was : `unknown, was ${was}` };
  }
  const qualifier = liveness === "stalled" || (state === "failed" && liveness === "dead") ? `, ${liveness}` : "";
  return { tone: toneOf(state, liveness), words: state + qualifier };
}

/** @param {Session} session */
export const directoryName = (session) => session.cwd?.split("/").findLast(Boolean) ?? "";

/** @param {Session} session */
export const title = (session) =>
  session.task ?? session.purpose ?? session.alias ?? (directoryName(session) || session.id);

/** @param {Session} session */
export function reasonWords({ reason, attention, state }) {
  if (!reason) return attention && state === "ready" ? "finished" : "";
  return reason === "exited" || reason === "reported" ? "" : spaced(reason);
}

/**
 * Why it is in its state, most telling first.
 * @param {Session} session
 */
export function story(session) {
  const { state, liveness, summary, evidence } = session;
  const isTrouble = state === "waiting" || state === "failed" || liveness === "stalled";
  return dotted(reasonWords(session), summary, isTrouble && evidence !== summary && evidence);
}

/** @param {Session} session */
export const isMuted = (session) => session.muted_until !== null && Date.parse(session.muted_until) > now();

/**
 * What stops a host's sessions from being trusted, to follow its name.
 * @param {Host} host
 */
export function hostWarning({ status, last_seen, sessions, degraded }) {
  const ago = last_seen ? `${age(last_seen)} ago` : "";
  if (status === "lost") return ago ? `is lost: last heard ${ago}` : "is lost";
  if (status === "offline" && !ago) return "has joined, but has not run “sitrep agent” yet";
  if (status === "offline" && sessions > 0) return `is offline: its agent was stopped ${ago}`;
  if (status === "conflict") return "has a clone: on the copy, run “sitrep join --force --name NAME TOKEN”";
  return status === "online" && degraded.length > 0 ? `is degraded: ${degraded.join("; ")}` : "";
}
