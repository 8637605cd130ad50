// Text that has to be read exactly: commands, diffs and tool output.

import { h } from "./dom.js";
import { t } from "./words.js";

const unseen = /((?![\n\t]|\r\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u;

/** Spells out characters that could hide or reorder what a person approves. @param {string} text */
export function visible(text) {
  const nodes = document.createDocumentFragment();
  for (const [i, part] of text.split(unseen).entries()) {
    nodes.append(i % 2 ? h("mark", "", `U+${part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`) : part);
  }
  return nodes;
}

/** @param {string} text */
export const verbatim = (text) => h("pre", "", visible(text));

/** @type {Record<string, string>} */
const lineKinds = { "+": "added", "-": "removed", "@": "hunk" };

/** @param {string} text a unified diff */
export function diff(text) {
  const node = h("pre", "diff");
  for (const [i, line] of text.split(/(?<=\n)/).entries()) {
    node.append(h("span", i < 2 && /^(---|\+\+\+) /.test(line) ? "hunk" : (lineKinds[line[0]] ?? ""), visible(line)));
  }
  return node;
}

/** @param {string} text */
export const diffOrText = (text) => (/^--- .*\n\+\+\+ /.test(text) ? diff(text) : verbatim(text));

/** @param {string} text */
export function copyButton(text) {
  // A page that is served over plain HTTP from another machine has no clipboard.
  const button = h("button", { className: "plain copy", hidden: !navigator.clipboard }, t("copy"));
  button.onclick = async () => {
    await navigator.clipboard.writeText(text);
    button.textContent = t("copied");
    setTimeout(() => (button.textContent = t("copy")), 1500);
  };
  return button;
}
