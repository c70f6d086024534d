// The line diff, against a slow method that is plainly right.

import assert from "node:assert/strict";
import { test } from "node:test";

import { diffLines, folded } from "../../hub/web/lib/diff.js";

/** @type {(a: string[], b: string[]) => number} */
function inCommon(a, b) {
  if (a.length === 0 || b.length === 0) return 0;
  return a[0] === b[0]
    ? 1 + inCommon(a.slice(1), b.slice(1))
    : Math.max(inCommon(a.slice(1), b), inCommon(a, b.slice(1)));
}

/** @type {(before: string[], after: string[]) => number} */
function keptLines(before, after) {
  const lines = diffLines(before.join("\n"), after.join("\n"));
  for (const [side, leftOut] of /** @type {const} */ ([
    [before, "+"],
    [after, "-"],
  ])) {
    assert.deepEqual(
      lines.filter((line) => line.sign !== leftOut).map((line) => line.text),
      side,
    );
  }
  return lines.filter((line) => line.sign === " ").length;
}

test("every pair of short files gives both sides back, with the fewest edits", () => {
  /** @type {string[][]} */
  const files = [[]];
  for (const file of files) if (file.length < 4) files.push(...["a", "b", "c"].map((line) => [...file, line]));
  for (const before of files)
    for (const after of files) assert.equal(keptLines(before, after), inCommon(before, after));
});

test("files with too many edits are shown whole", () => {
  const [before, after] = ["a", "b"].map((side) => Array.from({ length: 3000 }, (_, index) => side + index));
  assert.equal(keptLines(before, after), 0);
});

test("lines far from a change are folded", () => {
  const before = Array.from({ length: 20 }, (_, index) => `${index + 1}`);
  const shown = folded(diffLines(before.join("\n"), before.with(9, "ten").join("\n")));
  const written = shown.map((line) => (typeof line === "number" ? line : line.sign + line.text));
  assert.deepEqual(written, [6, " 7", " 8", " 9", "-10", "+ten", " 11", " 12", " 13", 7]);
});
