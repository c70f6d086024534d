// A network between the browser and the hub that can fail.

import { once } from "node:events";
import { connect, createServer } from "node:net";

/** @param {number} hubPort on loopback */
export async function startRelay(hubPort) {
  /** @type {Set<import("node:net").Socket>} */
  const sockets = new Set();
  let isUp = true;
  const server = createServer((browser) => {
    if (!isUp) return browser.destroy();
    const hub = connect(hubPort, "127.0.0.1");
    for (const [from, to] of [
      [browser, hub],
      [hub, browser],
    ]) {
      sockets.add(from.unref());
      from.on("data", (bytes) => isUp && to.write(bytes));
      from.on("error", () => to.destroy());
      from.on("close", () => isUp && to.end());
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const closeAll = () => sockets.forEach((socket) => socket.destroy());
  return {
    port: /** @type {import("node:net").AddressInfo} */ (server.address()).port,
    /** Its packets vanish, and neither end is told. */
    goSilent() {
      isUp = false;
    },
    cut() {
      isUp = false;
      closeAll();
    },
    mend() {
      closeAll();
      isUp = true;
    },
  };
}
