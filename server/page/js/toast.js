// Messages that stay on top of the page until they are dismissed.

import { $, h } from "./dom.js";
import { t } from "./words.js";

/** @param {string} className @param {import("./dom.js").Child[]} content */
export function toast(className, ...content) {
  const close = h("button", { className: "plain", ariaLabel: t("dismiss"), onclick: () => node.remove() }, "×");
  const node = h("div", `toast ${className}`, h("div", "", ...content), close);
  $("toasts").append(node);
}

export const clearError = () => document.querySelector(".toast.error")?.remove();

/** @param {unknown} error */
export function showError(error) {
  if (error instanceof DOMException && error.name === "AbortError") return;
  clearError();
  toast("error", error instanceof Error ? error.message : String(error));
}
