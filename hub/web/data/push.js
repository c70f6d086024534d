// This browser's Web Push subscription.

import { redraw } from "../lib/redraw.js";
import { request } from "./api.js";
import { complainOf } from "./notices.js";

export const push = { isOn: false, isChanging: false };

const complain = complainOf("Notifications");

async function manager() {
  return (await navigator.serviceWorker?.getRegistration())?.pushManager;
}

/** @param {string} key base64url */
const bytesOf = (key) => Uint8Array.from(atob(key.replaceAll("-", "+").replaceAll("_", "/")), (it) => it.charCodeAt(0));

/**
 * Why this browser cannot have them, if it cannot.
 * @param {Me} me
 */
export function pushObstacle(me) {
  if (!me.push_key) return "This hub sends none.";
  if (!isSecureContext) return "They need the dashboard to be served over HTTPS.";
  if (!("PushManager" in window)) return "This browser has none. On an iPhone, add the page to the Home Screen first.";
  return Notification.permission === "denied" ? "They are blocked in this browser’s settings for the site." : "";
}

/**
 * Hands a subscription from an earlier visit to this login, or drops it if it was made for another hub's key.
 * @param {Me} me
 */
export async function checkPush(me) {
  try {
    const subscription = await (await manager())?.getSubscription();
    if (!subscription || !me.push_key) return;
    const key = new Uint8Array(subscription.options.applicationServerKey ?? new ArrayBuffer(0));
    if (key.join() !== bytesOf(me.push_key).join()) return void (await subscription.unsubscribe());
    await request("POST", "/push", subscription.toJSON());
    push.isOn = true;
  } catch (error) {
    complain(error);
  }
}

/** @param {Me} me */
async function subscribe(me) {
  if ((await Notification.requestPermission()) !== "granted") throw new Error("the browser did not allow them");
  const pushManager = await manager();
  if (!pushManager) throw new Error("the browser refused the service worker; does it trust the hub’s certificate?");
  const applicationServerKey = bytesOf(me.push_key ?? "");
  const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey });
  try {
    await request("POST", "/push", subscription.toJSON());
  } catch (error) {
    await subscription.unsubscribe();
    throw error;
  }
  push.isOn = true;
}

export async function disablePush() {
  if (!push.isOn) return;
  await request("DELETE", "/push");
  push.isOn = false;
  await (await (await manager())?.getSubscription())?.unsubscribe();
}

/** @param {Me} me */
export async function togglePush(me) {
  push.isChanging = true;
  redraw();
  await (push.isOn ? disablePush() : subscribe(me)).catch(complain);
  push.isChanging = false;
  redraw();
}
