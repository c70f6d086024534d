// What surrounds every page: the bar, the warning of a lost hub, and notices.

import { request } from "../data/api.js";
import { canAct, fleet, isLive } from "../data/fleet.js";
import { connect, logOut } from "../data/link.js";
import { complainOf, dismiss, notices } from "../data/notices.js";
import { needingAttention } from "../data/order.js";
import { push, pushObstacle, togglePush } from "../data/push.js";
import { h } from "../lib/dom.js";
import { brief, clock, now } from "../lib/time.js";
import { count } from "../lib/words.js";
import { button, note, toggle } from "./bits.js";
import { icon } from "./icons.js";

/** @type {(href: string, words: string) => import("../lib/dom.js").View} */
const tab = (href, words) => h("a", { href, "aria-current": location.pathname === href && "page" }, words);

function awaySwitch() {
  if (!canAct()) return fleet.isAway && h("span.tag", {}, "Away mode");
  const flip = () => request("POST", "/away", { away: !fleet.isAway }).catch(complainOf("Away mode"));
  const title = "While you are away, finished turns, errors and milestones notify you too";
  return toggle("Away", fleet.isAway, flip, { title, "aria-disabled": !isLive() });
}

/** @param {Me} me */
function menu(me) {
  const obstacle = pushObstacle(me);
  const isStuck = obstacle !== "" || push.isChanging;
  return [
    h("button.quiet", { popovertarget: "menu", "aria-label": "Notifications and login" }, icon("menu")),
    h(
      "div.menu",
      { id: "menu", popover: "auto" },
      toggle("Notifications", push.isOn, () => togglePush(me), { "aria-disabled": isStuck }),
      note(obstacle || "Alerts this device when a session waits, fails or stalls, or a host is lost."),
      h("hr"),
      h("p.keys.note", {}, h("kbd", {}, "/"), " search  ", h("kbd", {}, "j"), h("kbd", {}, "k"), " next and previous"),
      note("Logged in as ", h("strong", {}, me.name), ` (${me.roles.join(", ")})`),
      button("", "Log out", () => logOut().catch(complainOf("Log out"))),
    ),
  ];
}

/** @param {Me} me */
function bar(me) {
  return h(
    "div.bar-row",
    {},
    h("span.brand", {}, h("img", { src: "/icons/icon.svg", alt: "", width: 24, height: 24 }), h("span", {}, "sitrep")),
    h("nav", { "aria-label": "Pages" }, tab("/", "Sessions"), tab("/timeline", "Timeline")),
    isLive() && h("span.link-status", { "data-tone": "ready" }, "Live"),
    awaySwitch(),
    menu(me),
  );
}

function lostBanner() {
  const heard = `Last heard at ${clock(fleet.vouchedAt)}, ${brief(now() - fleet.vouchedAt)} ago.`;
  return h(
    "div.lost",
    {},
    icon("stalled"),
    h("p", {}, h("strong", { role: "alert" }, "Lost the hub. Nothing here is live."), ` ${heard} Reconnecting…`),
    button("", "Try now", connect),
  );
}

function noticeList() {
  const items = notices.map((notice) =>
    h(
      "div.notice",
      { key: notice.about, "data-tone": notice.isProblem ? "failed" : "ready" },
      icon(notice.isProblem ? "failed" : "ready"),
      h("p", {}, h("strong", {}, notice.about), " ", notice.text),
      notice.isProblem && button(".quiet", icon("close"), () => dismiss(notice), { "aria-label": "Dismiss" }),
    ),
  );
  return h("div.notices", { role: "log", "aria-label": "Results of actions" }, items);
}

/**
 * @param {Me | null} me
 * @param {import("../lib/dom.js").Child} page
 */
export function shell(me, page) {
  const needs = needingAttention().length;
  return [
    h("header.top", {}, h("a.skip", { href: "#main" }, "Skip to the page"), me && bar(me), !isLive() && lostBanner()),
    h(
      "main",
      { id: "main", tabindex: -1 },
      h("p.unseen", { role: "status" }, isLive() && `Needing you: ${count(needs, "session")}`),
      page,
      noticeList(),
    ),
  ];
}
