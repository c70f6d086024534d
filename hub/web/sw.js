// Shows pushed alerts, and a page that says so when the hub is out of reach. It never stores a session.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const CACHE = "offline-1";
const OFFLINE_PAGE = "/offline.html";
const OFFLINE_FILES = [OFFLINE_PAGE, "/style/base.css", "/icons/icon.svg"];

worker.addEventListener("install", (event) => {
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(OFFLINE_FILES)));
  worker.skipWaiting();
});

worker.addEventListener("activate", (event) => event.waitUntil(worker.clients.claim()));

worker.addEventListener("fetch", (event) => {
  const { pathname } = new URL(event.request.url);
  const stored = event.request.mode === "navigate" ? OFFLINE_PAGE : pathname;
  if (pathname === "/login" || !OFFLINE_FILES.includes(stored)) return;
  event.respondWith(fetch(event.request).catch(async () => (await caches.match(stored)) ?? Response.error()));
});

worker.addEventListener("push", (event) => {
  const { title, body, url, tag } = event.data?.json() ?? {};
  // Without `renotify`, an alert that replaces one with the same tag makes no sound.
  const options = { body, tag: tag || undefined, renotify: Boolean(tag), icon: "/icons/icon-192.png", data: { url } };
  event.waitUntil(worker.registration.showNotification(title ?? "sitrep", options));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data.url || "/"));
});

/** @param {string} url */
async function show(url) {
  // The login belongs to the address that this browser uses, which need not be the one that the hub knows.
  const here = worker.location.origin;
  const { pathname, search } = new URL(url, here);
  const page = here + pathname + search;
  const windows = await worker.clients.matchAll({ type: "window" });
  await (windows.find((it) => it.url === page)?.focus() ?? worker.clients.openWindow(page));
}
