// What a waiting session asks, and the ways to answer it.

import { act, mustWait } from "../data/actions.js";
import { canAct, fleet } from "../data/fleet.js";
import { h } from "../lib/dom.js";
import { button, note } from "./bits.js";
import { composer } from "./composer.js";
import { diffOf } from "./diff.js";

/** These are answered through the agent, with no typing into a terminal. */
const DECISIONS = ["confirm", "choice", "text", "diff"];
/** @type {Record<string, [allow: string, deny: string] | undefined>} */
const YES_OR_NO = { permission: ["Allow", "Deny"], confirm: ["Yes", "No"], diff: ["Approve", "Reject"] };

/**
 * Why an operator cannot type into this session, if they cannot.
 * @param {Session} session
 */
export function controlObstacle({ host }) {
  if (fleet.hosts.get(host)?.allows_control) return null;
  return note(`To act from here, run the agent on ${host} with `, h("code", {}, "--allow-control"), ".");
}

/** @param {Session} session */
export function messageBox(session) {
  return composer(session, {
    label: "Send a message",
    verb: "Send",
    submit: (text) => act(session, "send", { text }),
  });
}

/**
 * @param {Session} session
 * @param {Prompt} prompt
 * @param {boolean} isSeen whether all that it asks about is on the page
 */
function answers(session, prompt, isSeen) {
  /** @param {{ choice: string, is_text?: boolean }} answer */
  const submit = (answer) => act(session, "answer", { prompt_id: prompt.id, ...answer });
  /** @type {(selector: string, label: import("../lib/dom.js").Child, choice: string, isOff?: boolean) => import("../lib/dom.js").View} */
  const choose = (selector, label, choice, isOff = false) =>
    button(selector, label, () => submit({ choice }), { "aria-disabled": isOff || mustWait(session) });
  // The key makes a new prompt's buttons new elements, which have neither the focus nor a press meant for the old.
  const group = { key: prompt.id, role: "group", "aria-label": `Answers for ${session.id}`, "data-steady": "" };
  const numbered = prompt.options.map((option, index) =>
    choose(".option", [h("span.number", {}, index + 1), " ", h("span", {}, option)], `${index + 1}`),
  );
  const options = numbered.length > 0 && h("div.options", group, numbered);

  const pair = YES_OR_NO[prompt.kind];
  if (pair) {
    const hasOthers = prompt.kind === "permission" && numbered.length > 2;
    return [
      hasOthers && h("details", { key: prompt.id }, h("summary", {}, `All ${numbered.length} options`), options),
      h("div.buttons.pair", group, choose(".primary", pair[0], "allow", !isSeen), choose("", pair[1], "deny")),
    ];
  }
  if (prompt.kind !== "question" && prompt.kind !== "text") return options || note("Answer this one in its terminal.");
  const label = options ? "Or answer in your own words" : "Your answer";
  return [options, composer(session, { label, verb: "Answer", submit: (choice) => submit({ choice, is_text: true }) })];
}

/** @type {(session: Session, hasMessageBox: boolean) => import("../lib/dom.js").Child} */
function withNoPrompt(session, hasMessageBox) {
  if (session.reason === "reported") return !hasMessageBox && messageBox(session);
  return note("Its dialog has not been read. If no buttons appear, answer in its terminal.");
}

/**
 * @param {Session} session one that is waiting
 * @param {boolean} hasMessageBox whether the page has one for it already
 */
export function promptView(session, hasMessageBox = false) {
  const { prompt, summary, evidence, next_action } = session;
  const isDecision = DECISIONS.includes(prompt?.kind ?? "");
  const isVerbatim = prompt?.kind === "permission" || prompt?.kind === "dialog";
  const text = prompt?.text || summary || evidence;
  const diff = prompt?.kind === "diff" && canAct() ? diffOf(session, prompt) : null;
  const obstacle = isDecision ? null : controlObstacle(session);
  const isAnswerable = canAct() && !obstacle;
  const options = !isAnswerable && prompt?.options.map((option) => h("li", {}, option));
  return [
    text && h(isVerbatim ? "pre.asked" : "p.asked", { tabindex: 0, role: "group", "aria-label": "Prompt" }, text),
    !prompt && next_action && note(`Next: ${next_action}`),
    diff?.view,
    options && options.length > 0 && h("ol.listed-options", {}, options),
    h(
      "div.answers",
      {},
      canAct() && obstacle,
      isAnswerable && (prompt ? answers(session, prompt, diff?.isShown ?? true) : withNoPrompt(session, hasMessageBox)),
    ),
  ];
}
