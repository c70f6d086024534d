// Keyboard shortcuts. None of them acts on a session.

/** @param {number} step */
function moveAmongSessions(step) {
  const links = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("a.session-link")]);
  const here = document.activeElement ?? document.body;
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = links.filter((link) => here.compareDocumentPosition(link) & side && !link.closest("[inert]"));
  beyond.at(step > 0 ? 0 : -1)?.focus();
}

/** @type {Record<string, (() => void) | undefined>} */
const SHORTCUTS = {
  "/": () => document.getElementById("search")?.focus(),
  j: () => moveAmongSessions(1),
  k: () => moveAmongSessions(-1),
};

export function listenForKeys() {
  document.addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.key === "Escape" && target.id === "search") document.querySelector("main")?.focus();
    const shortcut = SHORTCUTS[event.key];
    if (!shortcut || event.metaKey || event.ctrlKey || event.altKey) return;
    if (target.closest("input, textarea, select, dialog")) return;
    event.preventDefault();
    shortcut();
  });
}
