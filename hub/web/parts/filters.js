// The search box and the filters.

import { clearFilters, isFiltered } from "../data/filter.js";
import { sortedHosts, sortedSessions } from "../data/order.js";
import { shownState } from "../data/verdict.js";
import { h } from "../lib/dom.js";
import { option, setOptions } from "../lib/router.js";
import { labelList } from "../lib/words.js";
import { button } from "./bits.js";
import { icon } from "./icons.js";

/** @typedef {Event & { target: HTMLInputElement }} Edit */

/** @type {State[]} */
const STATES = ["waiting", "failed", "working", "ready", "unknown", "ended"];
const MOST_CHOICES = 500;
let isOpen = ["host", "harness", "label", "all"].some(option);

/**
 * @param {string} name
 * @param {string[]} values
 */
function select(name, values) {
  const value = option(name);
  const choices = new Set([...[...new Set(values)].sort().slice(0, MOST_CHOICES), value].filter(Boolean));
  return h(
    "select",
    { "aria-label": name, value, onchange: (/** @type {Edit} */ { target }) => setOptions({ [name]: target.value }) },
    h("option", { value: "" }, `Any ${name}`),
    [...choices].map((choice) => h("option", { key: choice, value: choice }, choice)),
  );
}

/** @param {Session[]} sessions */
function stateChips(sessions) {
  const totals = Object.fromEntries(STATES.map((state) => [state, 0]));
  for (const session of sessions) totals[shownState(session)]++;
  const chosen = option("state");
  const chips = STATES.filter((state) => totals[state] > 0 || state === chosen).map((state) =>
    button(
      ".chip",
      [icon(state), h("strong", {}, totals[state].toLocaleString()), ` ${state}`],
      () => setOptions({ state: state === chosen ? "" : state }),
      { key: state, "data-tone": state, "aria-pressed": `${state === chosen}` },
    ),
  );
  return h(
    "div.chips",
    { role: "group", "aria-label": "State" },
    chips,
    isFiltered() && button(".quiet", "Clear filters", clearFilters),
  );
}

function moreFilters() {
  const hosts = sortedHosts();
  const onchange = (/** @type {Edit} */ { target }) => setOptions({ all: target.checked ? "1" : "" });
  return h(
    "div.more-filters",
    {},
    select(
      "host",
      hosts.map((host) => host.name),
    ),
    select(
      "harness",
      sortedSessions().map((session) => session.harness),
    ),
    select(
      "label",
      hosts.flatMap((host) => labelList(host.labels)),
    ),
    h(
      "label",
      {},
      h("input", { type: "checkbox", checked: option("all") !== "", onchange }),
      "Ended over an hour ago too",
    ),
  );
}

/** @param {Session[]} sessions those that match every filter but the state's */
export function filters(sessions) {
  const oninput = (/** @type {Edit} */ { target }) => setOptions({ q: target.value });
  const box = { id: "search", type: "search", placeholder: "Search", "aria-label": "Search sessions" };
  const inUse = ["host", "harness", "label", "all"].filter(option).length;
  return h(
    "div.filters",
    { role: "search" },
    stateChips(sessions),
    h("span.search", {}, icon("search"), h("input", { ...box, autocomplete: "off", value: option("q"), oninput })),
    button("", [icon("filter"), inUse > 0 ? `Filters (${inUse})` : "Filters"], () => (isOpen = !isOpen), {
      "aria-expanded": `${isOpen}`,
    }),
    isOpen && moreFilters(),
  );
}
