// Small helpers for text.

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string} word such as `host_lost` */
export const spaced = (word) => word.replaceAll("_", " ");

/** @param {(string | false | null | undefined)[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {Record<string, string>} labels */
export const labelList = (labels) => Object.entries(labels).map(([key, value]) => `${key}=${value}`);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
