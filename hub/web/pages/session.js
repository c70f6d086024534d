// One session.

import { fetchEvents, request } from "../data/api.js";
import { canAct, fleet, hold, isLive } from "../data/fleet.js";
import { remote } from "../data/remote.js";
import { PRESENCE_KINDS, STATE_KINDS, markOf, spansOf, stateMark } from "../data/spans.js";
import { hostWarning, isGoingOn, reasonWords, title, verdict } from "../data/verdict.js";
import { h } from "../lib/dom.js";
import { sessionPath } from "../lib/router.js";
import { now } from "../lib/time.js";
import { meter, note, panel, place, sessionId, stateBadge, timeInState } from "../parts/bits.js";
import { controls } from "../parts/controls.js";
import { factsPanel } from "../parts/facts.js";
import { historyPanel, progressPanel } from "../parts/feed.js";
import { axis, lane, legend } from "../parts/lanes.js";
import { controlObstacle, messageBox, promptView } from "../parts/prompt.js";
import { screenPanel } from "../parts/screen.js";

/** @import { Held } from "../data/fleet.js" */

/** Some events, such as a refused action, change nothing that the hub would tell of. */
const HISTORY_REFRESH_MS = 10_000;

/** @param {Session} session */
async function loadHistory({ id, host, started_at }) {
  const [events, presence] = await Promise.all([
    fetchEvents({ session: id }),
    fetchEvents({ host, kind: PRESENCE_KINDS.join(), since: started_at }),
  ]);
  return { events, marks: [...events.filter((event) => STATE_KINDS.includes(event.kind)), ...presence].map(markOf) };
}

/**
 * @param {Held} session
 * @param {import("../data/spans.js").Mark[]} marks
 */
function statesPanel(session, marks) {
  const all = marks.some((mark) => "tone" in mark) ? marks : [stateMark(session, session.since)];
  const spans = spansOf(all, 0, isLive() ? now() : fleet.vouchedAt);
  const range = { from: spans[0].from, to: spans[spans.length - 1].to };
  return panel("States over time", null, h("div", {}, lane(spans, range), axis(range)), legend(spans));
}

/** @param {Session} session */
function heading(session) {
  const { evidence, source, summary, next_action, progress } = session;
  const host = fleet.hosts.get(session.host);
  const warning = host && isLive() && hostWarning(host);
  const alias = session.alias && h("span.tag", {}, session.alias);
  return h(
    "header.session-head",
    {},
    h("p.meta", {}, sessionId(session.id), alias, h("span", {}, session.harness), place(session)),
    h("h1", {}, title(session)),
    h(
      "p.verdict",
      {},
      stateBadge(session),
      h("span", {}, "for ", timeInState(session)),
      h("span.dim", {}, reasonWords(session)),
    ),
    canAct() && controls(session),
    h(
      "dl.facts",
      {},
      evidence && [
        h("dt", {}, "Evidence"),
        h("dd", {}, evidence, source && h("span.tag", { title: "The source that decided" }, source)),
      ],
      warning && [h("dt", {}, "Host"), h("dd", {}, `${session.host} ${warning}`)],
      summary && summary !== evidence && [h("dt", {}, "Summary"), h("dd", {}, summary)],
      next_action && [h("dt", {}, "Next"), h("dd", {}, next_action)],
      progress &&
        progress.total > 0 && [
          h("dt", {}, isGoingOn(session) ? "Progress" : "Got to"),
          h("dd", {}, meter(progress), ` ${progress.label ?? ""}`),
        ],
    ),
  );
}

/** @param {Held} session */
function view(session) {
  const { id, state, liveness, revision } = session;
  const version = `${revision} ${Math.floor(now() / HISTORY_REFRESH_MS)}`;
  const { value: history, error } = remote(`history ${id}`, version, () => loadHistory(session));
  const asking = { "aria-label": "It asks", tabindex: -1, "data-tone": verdict(session).tone };
  // The prompt says so itself when the host takes no typing.
  const canType = liveness !== "dead" && !(state === "waiting" && controlObstacle(session));
  return h(
    "div.page.session",
    { key: id },
    heading(session),
    h(
      "div.column",
      {},
      state === "waiting" &&
        h("section.card", asking, h("article", {}, h("h2", {}, "It asks"), promptView(session, true))),
      canAct() && screenPanel(session, canType && (controlObstacle(session) ?? messageBox(session))),
      error && note(`Cannot fetch its history: ${error}`),
      history && [statesPanel(session, history.marks), progressPanel(id, history.events)],
    ),
    h("div.column", {}, factsPanel(session), history && historyPanel(id, history.events)),
  );
}

/** @param {string} id */
export function sessionPage(id) {
  const held = fleet.sessions.get(id);
  if (held) return view(held);
  // The hub sends a session that ended long ago only when asked.
  const load = async () => hold(await request("GET", sessionPath(id)), 0);
  const { value, error } = remote(`session ${id}`, id, load);
  if (value) return view(fleet.sessions.get(value.id) ?? value);
  return h("div.empty", {}, h("h1", {}, id), h("p", {}, error ?? "Fetching…"), h("a", { href: "/" }, "All sessions"));
}
