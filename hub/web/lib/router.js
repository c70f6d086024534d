// The address bar: which page is shown, and its options.

import { redraw } from "./redraw.js";

/** @param {string} id */
export const sessionPath = (id) => `/sessions/${id.split("/").map(encodeURIComponent).join("/")}`;

/** Names hold nothing that an address would escape. */
export const sessionInAddress = () => location.pathname.match(/^\/sessions\/([^/]+\/[^/]+)\/?$/)?.[1];

/** @param {string} name */
export const option = (name) => new URLSearchParams(location.search).get(name) ?? "";

/** @param {Record<string, string>} options an empty value removes its option */
export function setOptions(options) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(options)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
  redraw();
}

/** @param {string} address */
export function go(address) {
  history.pushState(null, "", address);
  redraw();
  queueMicrotask(() => {
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  });
}

/** Links within the dashboard change the page without loading it again. */
export function followLinks() {
  addEventListener("popstate", redraw);
  document.addEventListener("click", (event) => {
    const address = /** @type {Element} */ (event.target).closest("a")?.getAttribute("href");
    if (!address?.startsWith("/") || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(address);
  });
}
