// A line diff, by Myers's algorithm.

/** @typedef {{ sign: " " | "-" | "+", text: string, number: number }} Line */

/** Past this many edits, the two sides are shown whole. */
const MOST_EDITS = 2000;
const CONTEXT = 3;

/**
 * For each number of edits, how far into `before` each diagonal reaches.
 * @param {string[]} before
 * @param {string[]} after
 */
function search(before, after) {
  /** @type {Int32Array[]} */
  const rounds = [];
  for (let edits = 0; edits <= MOST_EDITS; edits++) {
    const last = rounds[edits - 1];
    const reach = new Int32Array(edits + 1);
    rounds.push(reach);
    for (let added = 0; added <= edits; added++) {
      let x = edits === 0 ? 0 : endsByAdding(last, added) ? last[added - 1] : last[added] + 1;
      let y = x - edits + 2 * added;
      while (x < before.length && y < after.length && before[x] === after[y]) [x, y] = [x + 1, y + 1];
      reach[added] = x;
      if (x >= before.length && y >= after.length) return { rounds, added };
    }
  }
  return null;
}

/**
 * @param {Int32Array} last the round before
 * @param {number} added
 */
const endsByAdding = (last, added) => added === last.length || (added > 0 && last[added] < last[added - 1]);

/** @param {string} text */
const linesOf = (text) => (text === "" ? [] : text.replace(/\n$/, "").split("\n"));

/**
 * Every line of both sides. A removed line has its old number, and the others their new one.
 * @param {string} beforeText
 * @param {string} afterText
 * @returns {Line[]}
 */
export function diffLines(beforeText, afterText) {
  const [before, after] = [linesOf(beforeText), linesOf(afterText)];
  /** @type {(sign: Line["sign"], index: number) => Line} */
  const line = (sign, index) => ({ sign, text: (sign === "-" ? before : after)[index], number: index + 1 });
  const found = search(before, after);
  if (!found) return [...before.map((_, index) => line("-", index)), ...after.map((_, index) => line("+", index))];

  const lines = [];
  let [x, y, added] = [before.length, after.length, found.added];
  for (const last of found.rounds.slice(0, -1).reverse()) {
    const isAdded = endsByAdding(last, added);
    for (const start = isAdded ? last[--added] : last[added] + 1; x > start; x--) lines.push(line(" ", --y));
    lines.push(isAdded ? line("+", --y) : line("-", --x));
  }
  while (y > 0) lines.push(line(" ", --y));
  return lines.reverse();
}

/**
 * The changes with a few lines around each. A number stands for that many unchanged lines.
 * @param {Line[]} lines
 */
export function folded(lines) {
  /** @type {(Line | number)[]} */
  const shown = [];
  lines.forEach((line, index) => {
    const last = shown.at(-1);
    if (lines.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).some((it) => it.sign !== " ")) shown.push(line);
    else if (typeof last === "number") shown[shown.length - 1] = last + 1;
    else shown.push(1);
  });
  return shown;
}
