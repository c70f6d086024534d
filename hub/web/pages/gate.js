// The page for when there is no fleet to show: not logged in, no hub, or not loaded yet.

import { fleet } from "../data/fleet.js";
import { h } from "../lib/dom.js";
import { option } from "../lib/router.js";

function content() {
  if (fleet.link === "connecting") return h("p", { role: "status" }, "Connecting to the hub…");
  if (fleet.link === "lost") {
    const proxyHint = fleet.me ? " A proxy in front of the hub must pass WebSockets." : "";
    return [h("h1", {}, "The hub is out of reach"), h("p", {}, `This page keeps trying.${proxyHint}`)];
  }
  return [
    h("h1", {}, option("login") === "expired" ? "That link no longer works" : "You are not logged in"),
    h("p", {}, "On the hub’s machine, or one that has joined it as a viewer or an operator, run"),
    h("pre", {}, "sitrep web"),
    h("p", {}, "Then open the link that it prints, or scan its QR code. Each link works once."),
  ];
}

export function gatePage() {
  return h(
    "main.gate",
    { key: "gate" },
    h("img", { src: "/icons/icon.svg", alt: "sitrep", width: 48, height: 48 }),
    content(),
  );
}
