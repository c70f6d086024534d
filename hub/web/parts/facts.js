// The details of a session.

import { tell } from "../data/notices.js";
import { isMuted } from "../data/verdict.js";
import { h } from "../lib/dom.js";
import { sessionPath } from "../lib/router.js";
import { DAY, age, clock, now } from "../lib/time.js";
import { count, labelList } from "../lib/words.js";
import { button, panel } from "./bits.js";

/** @param {string | null} name a session's id, or a member's name */
const linked = (name) => (name?.includes("/") ? h("a", { href: sessionPath(name) }, name) : name);

/** @param {string} command */
async function copy(command) {
  try {
    await navigator.clipboard.writeText(command);
    tell("Resume command", "copied");
  } catch {
    // There is no clipboard over plain HTTP.
    getSelection()?.selectAllChildren(/** @type {Element} */ (document.getElementById("resume-command")));
    tell("Resume command", "selected, for you to copy");
  }
}

/** @param {string} until */
const muteWords = (until) => (Date.parse(until) - now() > 3650 * DAY ? "for good" : `until ${clock(until)}`);

/** @param {Session} session */
export function factsPanel(session) {
  const { terminal, context_percent: context, cost_usd: cost, resume_command: command, labels } = session;
  /** @type {[string, import("../lib/dom.js").Child][]} */
  const facts = [
    ["Harness", session.harness],
    ["Model", session.model],
    [
      "Context",
      context !== null &&
        h("span.meter", {}, h("span.bar", { vars: { share: `${Math.min(100, context)}%` } }), `${context}% used`),
    ],
    ["Cost", cost !== null && `$${cost.toFixed(2)}`],
    ["Directory", session.cwd],
    ["Branch", session.branch],
    ["Started", `${clock(session.started_at)} (${age(session.started_at)} ago)`],
    ["Muted", isMuted(session) && muteWords(session.muted_until ?? "")],
    ["Background", session.background > 0 && count(session.background, "task")],
    ["Process", session.pid],
    ["Terminal", terminal?.tmux_pane ? `tmux pane ${terminal.tmux_pane} on ${terminal.tmux_socket}` : terminal?.tty],
    ["Parent", linked(session.parent)],
    ["Launched by", linked(session.launched_by)],
    ["Purpose", session.purpose],
    ["Resumed from", linked(session.resumed_from)],
    [
      "Labels",
      labelList(labels).length > 0 &&
        h(
          "span.labels",
          {},
          labelList(labels).map((label) => h("span.tag", {}, label)),
        ),
    ],
  ];
  const rows = facts.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]);
  const copyButton = command && button("", "Copy", () => copy(command), { "aria-label": "Copy the resume command" });
  return panel(
    "Details",
    null,
    h("dl.facts", {}, rows),
    command && h("div.command", {}, h("code", { id: "resume-command" }, command), copyButton),
  );
}
