// Keeps a live page from changing what is under a finger.

/** How long a list keeps its places after the pointer was last busy in it. */
const HOLD_MS = 2500;
/** How long buttons ignore presses after they have moved or appeared: longer than it takes to notice. */
const SETTLE_MS = 700;

/** @type {WeakMap<Element, number>} */
const settling = new WeakMap();
let heldUntil = 0;

export function holdPlaces() {
  heldUntil = performance.now() + HOLD_MS;
}

export function releasePlaces() {
  heldUntil = 0;
}

/**
 * A list whose items keep their places during a hold: one that leaves stays as a gap, and newcomers go last.
 * @template {{ id: string }} Item
 */
export class SteadyList {
  /** @type {{ item: Item, hasLeft: boolean }[]} */
  #places = [];

  /**
   * @param {Item[]} items
   * @param {number} limit
   */
  arrange(items, limit) {
    const held = performance.now() < heldUntil ? this.#places : [];
    const current = new Map(held.length > 0 ? items.map((item) => [item.id, item]) : []);
    const kept = held.map(({ item }) => ({ item: current.get(item.id) ?? item, hasLeft: !current.has(item.id) }));
    const placed = new Set(kept.map(({ item }) => item.id));
    const newcomers = items.slice(0, limit).filter((item) => !placed.has(item.id));
    this.#places = [...kept, ...newcomers.map((item) => ({ item, hasLeft: false }))].slice(0, limit);
    return this.#places;
  }
}

function positions() {
  const groups = [...document.querySelectorAll("[data-steady]")];
  return new Map(groups.map((group) => [group, group.getBoundingClientRect()]));
}

/**
 * Runs `change`. Each `data-steady` group of buttons that it moved or made is then disabled for a moment.
 * @param {() => void} change
 */
export function guardingMoves(change) {
  const before = positions();
  change();
  for (const [group, { x, y }] of positions()) {
    const was = before.get(group);
    if (was && Math.hypot(was.x - x, was.y - y) < 4) continue;
    group.setAttribute("aria-disabled", "true");
    clearTimeout(settling.get(group));
    settling.set(
      group,
      setTimeout(() => group.removeAttribute("aria-disabled"), SETTLE_MS),
    );
  }
}

// Buttons are disabled with `aria-disabled`, since `disabled` would take their focus.
document.addEventListener(
  "click",
  (event) => {
    if (!(/** @type {Element} */ (event.target).closest("button")?.closest("[aria-disabled=true]"))) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
