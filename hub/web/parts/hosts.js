// Each host in its colour, with its sessions.

import { hostFilter } from "../data/filter.js";
import { isLive } from "../data/fleet.js";
import { sortedHosts } from "../data/order.js";
import { hostWarning, isGoingOn, story } from "../data/verdict.js";
import { h } from "../lib/dom.js";
import { option } from "../lib/router.js";
import { count, labelList } from "../lib/words.js";
import { hostColour, hostName, meter, note, place, sessionLink, stateBadge, timeInState } from "./bits.js";
import { icon } from "./icons.js";
import { paging } from "./more.js";

const FIRST_HOSTS = 20;
/** Shared among the hosts that are shown. */
const FIRST_ROWS = 160;

/** @param {Session} session */
function row(session) {
  return h(
    "li.row",
    { key: session.id, "data-past": session.liveness === "dead" && !session.attention },
    stateBadge(session),
    timeInState(session),
    h("span.what", {}, sessionLink(session), h("span.story", {}, story(session))),
    isGoingOn(session) && meter(session.progress),
    place(session),
    h("span.harness", { title: session.id }, session.harness),
  );
}

/** @param {Host} host */
function status({ status, degraded }) {
  if (!isLive()) return h("span.dim", {}, `was ${status}`);
  if (status === "online" && degraded.length === 0) return h("span.dim", {}, status);
  const tone = status === "lost" || status === "conflict" ? "failed" : status === "online" ? "stalled" : "ended";
  return h("span.state", { "data-tone": tone }, icon(tone), status === "online" ? "degraded" : status);
}

/**
 * @param {Host} host
 * @param {Session[]} sessions
 * @param {number} firstRows
 */
function hostView(host, sessions, firstRows) {
  const { limit, more } = paging(`host ${host.name}`, sessions.length, firstRows, "session");
  const isKnown = isLive() && host.status === "online" && host.degraded.length === 0;
  return h(
    "section.host.sheet",
    { key: host.name, vars: hostColour(host.name), "aria-label": host.name },
    h(
      "header",
      {},
      h("h3", {}, h("a", { href: `/?${new URLSearchParams({ host: host.name })}` }, hostName(host.name))),
      status(host),
      h(
        "span.labels",
        {},
        labelList(host.labels).map((label) => h("span.tag", { title: label }, label)),
      ),
    ),
    h(
      "div",
      {},
      sessions.length > 0 && h("ol.rows", {}, sessions.slice(0, limit).map(row)),
      sessions.length === 0 && note(isKnown ? "No sessions." : "No sessions are known."),
      more,
    ),
  );
}

/** What is wrong with hosts, so that a quiet page is never mistaken for a healthy one. */
export function hostWarnings() {
  const troubled = isLive() ? sortedHosts().filter(hostWarning) : [];
  const { limit, more } = paging("warnings", troubled.length, 3, "warning");
  const items = troubled.slice(0, limit).map((host) => {
    const tone = host.status === "lost" || host.status === "conflict" ? "failed" : "stalled";
    return h(
      "li",
      { key: host.name, "data-tone": tone },
      icon(tone),
      h("span", {}, hostName(host.name), ` ${hostWarning(host)}`),
    );
  });
  return items.length > 0 && h("div.warnings", {}, h("ul", { "aria-label": "Warnings" }, items), more);
}

/** @param {Session[]} sessions those that match the filters, in order */
export function hostList(sessions) {
  /** @type {Map<string, Session[]>} */
  const byHost = new Map();
  for (const session of sessions) if (!byHost.get(session.host)?.push(session)) byHost.set(session.host, [session]);
  const isSearching = ["q", "state", "harness"].some(option);
  const hosts = sortedHosts().filter(isSearching ? (host) => byHost.has(host.name) : hostFilter());
  if (hosts.length === 0) return null;
  const { limit, more } = paging("hosts", hosts.length, FIRST_HOSTS, "host", FIRST_HOSTS);
  const firstRows = Math.floor(FIRST_ROWS / Math.min(hosts.length, FIRST_HOSTS));
  const total = h("span.dim", {}, count(sessions.length, "session"));
  return h(
    "section.hosts",
    { "aria-label": "Hosts", tabindex: -1 },
    h("header.heading", {}, h("h2", {}, "Hosts"), h("span.count", {}, hosts.length), total),
    hosts.slice(0, limit).map((host) => hostView(host, byHost.get(host.name) ?? [], firstRows)),
    more,
  );
}
