// What happened while the page had lost the hub.

import { dotted, spaced } from "../lib/words.js";

const MOST_KEPT = 100;

export const missed = {
  /** @type {{ session: string, text: string }[]} oldest first */
  items: [],
  total: 0,
};

/**
 * @param {string} session
 * @param {string} text
 */
export function noteProgress(session, text) {
  missed.total++;
  if (missed.items.push({ session, text }) > MOST_KEPT) missed.items.shift();
}

/**
 * @param {Session | undefined} before
 * @param {Session} after
 */
export function noteChange(before, after) {
  if (before?.state === after.state && before.liveness === after.liveness) return;
  if (!before && after.liveness === "dead" && !after.attention) return;
  const change = before ? `${before.state} → ${after.state}` : `new, ${after.state}`;
  noteProgress(after.id, dotted(change, after.liveness === "stalled" && "stalled", spaced(after.reason ?? "")));
}

export function clearMissed() {
  Object.assign(missed, { items: [], total: 0 });
}
