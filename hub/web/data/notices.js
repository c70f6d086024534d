// What came of the person's actions. A refusal stays until it is dismissed.

import { redraw } from "../lib/redraw.js";
import { messageOf } from "../lib/words.js";

/** @typedef {{ about: string, text: string, isProblem: boolean }} Notice */

const SHOWN_MS = 4000;
const MOST_SHOWN = 3;

/** @type {Notice[]} */
export let notices = [];

/** @param {Notice} notice */
export function dismiss(notice) {
  notices = notices.filter((it) => it !== notice);
  redraw();
}

/**
 * @param {string} about
 * @param {string} text
 */
export function tell(about, text, isProblem = false) {
  const notice = { about, text, isProblem };
  notices = [...notices.filter((it) => it.about !== about), notice].slice(-MOST_SHOWN);
  if (!isProblem) setTimeout(() => dismiss(notice), SHOWN_MS);
  redraw();
}

/**
 * @param {string} about
 * @returns {(error: unknown) => void}
 */
export const complainOf = (about) => (error) => tell(about, messageOf(error), true);
