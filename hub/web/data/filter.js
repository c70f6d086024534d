// The search and the filters, which live in the address.

import { option, setOptions } from "../lib/router.js";
import { HOUR, now } from "../lib/time.js";
import { labelList } from "../lib/words.js";
import { shownState } from "./verdict.js";

/** @import { Held } from "./fleet.js" */

const NARROWING = ["q", "state", "host", "harness", "label"];

export const isFiltered = () => NARROWING.some(option);
export const clearFilters = () => setOptions(Object.fromEntries(NARROWING.map((name) => [name, ""])));

/** @param {Held} session */
function wordsOf(session) {
  const { id, alias, harness, task, purpose, summary, cwd, branch, reason, prompt, labels } = session;
  const parts = [id, alias, harness, task, purpose, summary, cwd, branch, reason, prompt?.text, ...labelList(labels)];
  return parts.join("\n").toLowerCase();
}

/** @returns {(host: Host) => boolean} */
export function hostFilter() {
  const [name, label] = ["host", "label"].map(option);
  return (host) => (!name || host.name === name) && (!label || labelList(host.labels).includes(label));
}

/**
 * Every filter but the state's, so that each state can show how many it would give.
 * @returns {(session: Held) => boolean}
 */
export function sessionFilter() {
  const [host, harness, label] = ["host", "harness", "label"].map(option);
  const words = option("q").toLowerCase().split(/\s+/).filter(Boolean);
  const oldestMs = option("all") ? 0 : now() - HOUR;
  return (session) =>
    (session.liveness !== "dead" || session.attention || session.sinceMs >= oldestMs) &&
    (!host || session.host === host) &&
    (!harness || session.harness === harness) &&
    (!label || labelList(session.labels).includes(label)) &&
    words.every((word) => (session.words ??= wordsOf(session)).includes(word));
}

/** @param {Held[]} sessions */
export function inChosenState(sessions) {
  const state = option("state");
  return state ? sessions.filter((session) => shownState(session) === state) : sessions;
}
