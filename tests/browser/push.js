// Stands in for the browser maker's push service, which a test cannot reach.

import { createECDH, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

/**
 * The page's subscriptions then lead to a server on loopback. The key that it subscribed with is `subscribedKey`.
 * @param {import("playwright-core").Page} page
 */
export async function mockPushService(page) {
  /** @type {(string | undefined)[]} */
  const keysThatPushed = [];
  const server = createServer((request, response) => {
    keysThatPushed.push(request.headers.authorization?.match(/\bk=([\w-]+)/)?.[1]);
    response.writeHead(201, { connection: "close" }).end();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const keys = {
    p256dh: createECDH("prime256v1").generateKeys("base64url"),
    auth: randomBytes(16).toString("base64url"),
  };

  await page.context().grantPermissions(["notifications"]);
  await page.evaluate(
    (subscription) => {
      /** @param {{ applicationServerKey: Uint8Array }} options */
      async function subscribe({ applicationServerKey }) {
        const base64 = btoa(String.fromCharCode(...applicationServerKey));
        Object.assign(window, { subscribedKey: base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "") });
        return { toJSON: () => subscription };
      }
      Object.assign(PushManager.prototype, { subscribe });
    },
    { endpoint: `http://127.0.0.1:${port}/push`, expirationTime: null, keys },
  );
  return { keysThatPushed };
}
