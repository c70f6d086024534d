// Data that is fetched for as long as the page shows it.

import { redraw } from "../lib/redraw.js";
import { messageOf } from "../lib/words.js";
import { isLive } from "./fleet.js";

/** @typedef {{ value?: any, error?: string, version?: unknown, dueAt: number, isUsed: boolean }} Slot */

const RETRY_MS = 5000;
/** @type {Map<string, Slot>} */
const slots = new Map();

/**
 * What was last fetched under `key`. It is fetched again when `version` changes, but at most once in `pauseMs`.
 * @template Value
 * @param {string} key
 * @param {unknown} version
 * @param {() => Promise<Value>} load
 * @returns {{ value?: Value, error?: string }}
 */
export function remote(key, version, load, pauseMs = 500) {
  const slot = slots.get(key) ?? { dueAt: 0, isUsed: true };
  slots.set(key, slot);
  slot.isUsed = true;
  if (slot.version !== version && performance.now() >= slot.dueAt && isLive() && !document.hidden) {
    slot.dueAt = Infinity;
    load()
      .then(
        (value) => Object.assign(slot, { value, version, error: undefined, dueAt: performance.now() + pauseMs }),
        (error) => Object.assign(slot, { error: messageOf(error), dueAt: performance.now() + RETRY_MS }),
      )
      .then(redraw);
  }
  return slot;
}

/** Drops what was not asked for since the last call. */
export function forgetUnused() {
  for (const [key, slot] of slots) {
    if (slot.isUsed) slot.isUsed = false;
    else slots.delete(key);
  }
}
