// Small pieces that several pages share.

import { fleet } from "../data/fleet.js";
import { directoryName, isMuted, title, verdict } from "../data/verdict.js";
import { h } from "../lib/dom.js";
import { redraw } from "../lib/redraw.js";
import { sessionPath } from "../lib/router.js";
import { age, clock } from "../lib/time.js";
import { icon } from "./icons.js";

/** @import { Child, Props } from "../lib/dom.js" */

/**
 * @param {string} selector such as `.primary`
 * @param {Child} label
 * @param {() => unknown} onPress
 * @param {Props} props
 */
export function button(selector, label, onPress, props = {}) {
  const onclick = () => {
    onPress();
    redraw();
  };
  return h(`button${selector}`, { type: "button", onclick, ...props }, label);
}

/**
 * @param {string} label
 * @param {boolean} isOn
 * @param {() => unknown} onPress
 * @param {Props} props
 */
export function toggle(label, isOn, onPress, props = {}) {
  return button(".switch", [label, h("span.track")], onPress, { role: "switch", "aria-checked": `${isOn}`, ...props });
}

/**
 * @param {string} label
 * @param {[value: string, words: string][]} choices
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  const buttons = choices.map(([value, words]) =>
    button("", words, () => choose(value), { "aria-pressed": `${value === chosen}` }),
  );
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}

/** @param {string} name */
export const hostColour = (name) => ({ host: fleet.hosts.get(name)?.color || "#5f87af" });

/** @param {string} name */
export const hostName = (name) => h("span.host-name", { vars: hostColour(name) }, name);

/** @param {string} id */
export function sessionId(id) {
  const [host, short] = id.split("/");
  return h("span.session-id", {}, hostName(host), `/${short}`);
}

/** @param {Session} session */
export function stateBadge(session) {
  const { tone, words } = verdict(session);
  return h("span.state", { "data-tone": tone }, icon(tone), words);
}

/** @param {Session} session */
export function timeInState({ since }) {
  return h("time.age", { datetime: since, title: `since ${clock(since)}` }, age(since));
}

/** @param {Session} session */
export function sessionLink(session) {
  const words = title(session);
  return [
    session.parent && h("span.dim", { title: `started by ${session.parent}` }, "↳ "),
    h("a.session-link", { href: sessionPath(session.id), title: words }, h("bdi", {}, words)),
    session.alias && session.alias !== words && h("span.tag", {}, session.alias),
    isMuted(session) && h("span.mark", { role: "img", "aria-label": "muted", title: "muted" }, icon("muted")),
  ];
}

/** @param {Session} session */
export function place(session) {
  const { cwd, branch } = session;
  const branchName = branch && [icon("branch"), h("span.unseen", {}, " on branch "), h("bdi", {}, branch)];
  return h("span.place", { title: [cwd, branch].filter(Boolean).join(" @") }, directoryName(session), branchName);
}

/** @param {Progress | null} progress */
export function meter(progress) {
  if (!progress || progress.total === 0) return null;
  const { current, total, label } = progress;
  const bar = h("span.bar", { vars: { share: `${Math.min(100, (100 * current) / total)}%` } });
  return h("span.meter", { title: label }, bar, `${current}/${total}`);
}

/**
 * @param {string} heading
 * @param {Child} tools shown beside the heading
 * @param {Child[]} content
 */
export function panel(heading, tools, ...content) {
  const header = h("header", {}, h("h2", {}, heading), tools);
  return h("section.panel", { key: heading, "aria-label": heading, tabindex: -1 }, header, content);
}

/** @param {Child[]} content */
export const note = (...content) => h("p.note", {}, content);
