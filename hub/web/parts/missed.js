// What the page missed while it had lost the hub.

import { fleet, isLive } from "../data/fleet.js";
import { clearMissed, missed } from "../data/missed.js";
import { h } from "../lib/dom.js";
import { sessionPath } from "../lib/router.js";
import { button, panel, sessionId } from "./bits.js";

export function missedPanel() {
  if (!isLive() || missed.items.length === 0) return null;
  const items = missed.items.map(({ session, text }) =>
    h(
      "li",
      {},
      h("a", { href: sessionPath(session) }, sessionId(session)),
      h("span", {}, text),
      h("span.dim.cut", {}, fleet.sessions.get(session)?.task),
    ),
  );
  return panel(
    "While you were disconnected",
    button(".quiet", "Dismiss", clearMissed),
    h("ol.missed", {}, items.reverse(), missed.isCutShort && h("li.dim", {}, "and earlier changes")),
  );
}
