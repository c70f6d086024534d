// The first page: who needs you, then every host.

import { inChosenState, isFiltered, sessionFilter } from "../data/filter.js";
import { includeOld } from "../data/link.js";
import { sortedSessions } from "../data/order.js";
import { h } from "../lib/dom.js";
import { option } from "../lib/router.js";
import { releasePlaces } from "../lib/steady.js";
import { filters } from "../parts/filters.js";
import { hostList, hostWarnings } from "../parts/hosts.js";
import { missedPanel } from "../parts/missed.js";
import { queue } from "../parts/queue.js";

let lastSearch = "";

function emptiness() {
  if (isFiltered()) return h("p.empty", {}, "No session matches.");
  return h("p.empty", {}, "No host has joined yet. Run ", h("code", {}, "sitrep token"), " on the hub to add one.");
}

export function overviewPage() {
  if (option("all")) includeOld();
  if (location.search !== lastSearch) releasePlaces();
  lastSearch = location.search;
  const candidates = sortedSessions().filter(sessionFilter());
  const sessions = inChosenState(candidates);
  return h(
    "div.page",
    { key: "overview" },
    h("h1.unseen", {}, "Sessions"),
    h("div.overview-top", {}, filters(candidates), hostWarnings()),
    queue(sessions),
    missedPanel(),
    hostList(sessions) ?? emptiness(),
  );
}
