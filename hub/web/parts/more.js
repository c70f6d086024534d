// Long lists are drawn a page at a time.

import { count } from "../lib/words.js";
import { button } from "./bits.js";

const STEP = 50;
/** @type {Map<string, number>} */
const extra = new Map();

/**
 * How many items of a list to draw, and the button that raises that.
 * @param {string} list a name for it
 * @param {number} total
 * @param {number} first how many to draw at first
 * @param {string} noun
 */
export function paging(list, total, first, noun, step = STEP) {
  const limit = first + (extra.get(list) ?? 0);
  const rest = total - limit;
  const words = rest > step ? `Show ${step} more of ${count(total, noun)}` : `Show ${count(rest, `more ${noun}`)}`;
  return { limit, more: rest > 0 && button(".more", words, () => extra.set(list, limit - first + step)) };
}
