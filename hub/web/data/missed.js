// What happened while the page had lost the hub: each progress entry, and each session's net change of state.

import { dotted, spaced } from "../lib/words.js";

/** @typedef {{ session: string, text: string, from?: string }} Item `from` is set on a change of state */

const MOST_KEPT = 100;

export const missed = {
  /** @type {Item[]} oldest first */
  items: [],
  isCutShort: false,
};

/** @param {Item} item */
export function noteMissed(item) {
  if (missed.items.push(item) <= MOST_KEPT) return;
  missed.items.shift();
  missed.isCutShort = true;
}

/**
 * @param {Session | undefined} before
 * @param {Session} after
 */
export function noteChange(before, after) {
  if (before?.state === after.state && before.liveness === after.liveness) return;
  if (!before && after.liveness === "dead" && !after.attention) return;
  const earlier = missed.items.find((item) => item.session === after.id && item.from);
  if (earlier) missed.items.splice(missed.items.indexOf(earlier), 1);
  const from = earlier?.from ?? before?.state ?? "new";
  const change = from === after.state ? `${from} again` : `${from} → ${after.state}`;
  const text = dotted(change, after.liveness === "stalled" && "stalled", spaced(after.reason ?? ""));
  noteMissed({ session: after.id, text, from });
}

export function clearMissed() {
  Object.assign(missed, { items: [], isCutShort: false });
}
