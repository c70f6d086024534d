// Starts the dashboard, and picks the page for the address.

import { connect } from "./data/link.js";
import { fleet } from "./data/fleet.js";
import { needingAttention } from "./data/order.js";
import { forgetUnused } from "./data/remote.js";
import { render } from "./lib/dom.js";
import { listenForKeys } from "./lib/keys.js";
import { drawWith } from "./lib/redraw.js";
import { followLinks, sessionInAddress } from "./lib/router.js";
import { guardingMoves } from "./lib/steady.js";
import { gatePage } from "./pages/gate.js";
import { overviewPage } from "./pages/overview.js";
import { sessionPage } from "./pages/session.js";
import { timelinePage } from "./pages/timeline.js";
import { shell } from "./parts/shell.js";

const root = /** @type {HTMLElement} */ (document.getElementById("app"));

/** @returns {[name: string, page: import("./lib/dom.js").Child]} */
function currentPage() {
  const id = sessionInAddress();
  if (id) return [id, sessionPage(id)];
  return location.pathname === "/timeline" ? ["Timeline", timelinePage()] : ["Sessions", overviewPage()];
}

/** @param {string} title */
function setTitle(title) {
  if (document.title !== title) document.title = title;
}

function draw() {
  if (fleet.me && fleet.hasSnapshot) {
    const [name, page] = currentPage();
    const count = needingAttention().length;
    setTitle(`${fleet.link !== "live" ? "No hub · " : count > 0 ? `(${count}) ` : ""}${name} · sitrep`);
    guardingMoves(() => render(root, shell(fleet.me, page)));
  } else {
    setTitle("sitrep");
    render(root, gatePage());
  }
  forgetUnused();
}

drawWith(draw);
followLinks();
listenForKeys();
connect();
// Browsers refuse one over plain HTTP or with a certificate that they doubt. The menu then says why there is no push.
navigator.serviceWorker?.register("/sw.js").catch(() => {});
