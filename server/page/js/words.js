// Words, numbers and times in the user's language.

import { strings } from "./strings.js";

/** @typedef {keyof typeof strings} Key */

const preferred = [localStorage.getItem("dolgo.language") ?? "", ...navigator.languages].find((tag) => /^(en|ko)\b/.test(tag));
export const language = preferred?.startsWith("ko") ? "ko" : "en";

/** @param {Key} key @param {string[]} values */
export const t = (key, ...values) => strings[key][language === "ko" ? 1 : 0].replace(/\{(\d)\}/g, (_, i) => values[i]);

/** Words a code from the server, which may be newer than the page. @param {string} group @param {string} code */
export function label(group, code) {
  const key = `${group}.${code}`;
  return key in strings ? t(/** @type {Key} */ (key)) : code;
}

export function translatePage() {
  document.documentElement.lang = language;
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = t(/** @type {Key} */ (node.getAttribute("data-text")));
  for (const node of document.querySelectorAll("[data-label]")) node.ariaLabel = t(/** @type {Key} */ (node.getAttribute("data-label")));
}

export const count = new Intl.NumberFormat(language).format;
export const percent = new Intl.NumberFormat(language, { style: "percent", maximumFractionDigits: 1, roundingMode: "floor" }).format;
const dates = new Intl.DateTimeFormat(language, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** @param {string} time */
export const when = (time) => dates.format(new Date(time));

/** @param {number | null | undefined} usd */
export const dollars = (usd) => (usd == null ? t("unknown") : `$${usd.toFixed(usd >= 1 || usd === 0 ? 2 : 4)}`);

/** @param {number} [ms] */
export const duration = (ms = 0) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

/** @param {{turns?: number, cost_usd?: number | null}} spend */
export const bill = ({ turns = 0, cost_usd }) =>
  (turns === 1 ? t("oneTurn") : t("turnCount", count(turns))) + (cost_usd == null ? "" : ` · ${dollars(cost_usd)}`);

/** @param {Usage} usage */
export const inputOf = (usage) => usage.input + usage.cache_read + usage.cache_write;
