// The blocks of Markdown that models write, as DOM nodes. HTML in the text stays text.

import { copyButton, diff } from "./code.js";
import { h } from "./dom.js";
import { inline } from "./inline.js";

const fence = /^( {0,8})(`{3,}(?!`)|~{3,}(?!~))([^`]*)$/;
const heading = /^(#{1,6}) (.*)/;
const rule = /^ {0,3}([-*_])(?: *\1){2,200} *$/;
const quote = /^ {0,3}> ?/;
const bullet = /^( {0,8})([-*+]|\d{1,9}[.)]) /;
const tableRule = /^(?=.*\|)(?=.*-)[ |:-]+$/;
const deepest = 12;

/** @typedef {[node: HTMLElement, end: number]} Parsed a block, and the line after it */

/** @param {string} text */
export function markdown(text) {
  const node = h("div", "prose");
  for (const [block] of blocks(text.split(/\r?\n/), 0)) node.append(block);
  return node;
}

/** Markdown that grows at its end. Only the last two blocks, which may yet change, are parsed again. */
export class GrowingMarkdown {
  node = h("div", "prose");
  #settled = 0;
  #shown = 0;
  /** @type {Parsed[]} */
  #tail = [];

  /** @param {string} text */
  show(text) {
    if (text.length === this.#shown) return;
    this.#shown = text.length;
    const lines = text.slice(this.#settled).split("\n");
    const parsed = [...blocks(lines.map((line) => line.replace(/\r$/, "")), 0)];
    for (const [block] of this.#tail) block.remove();
    for (const [block] of parsed) this.node.append(block);
    this.#tail = parsed.splice(-2);
    for (const line of lines.slice(0, parsed.at(-1)?.[1] ?? 0)) this.#settled += line.length + 1;
  }
}

/** @param {string[]} lines @param {number} depth @returns {Generator<Parsed>} */
function* blocks(lines, depth) {
  for (let at = 0; (at = until(lines, at, (line) => line.trim() !== "")) < lines.length; ) {
    const parsed = block(lines, at, depth);
    yield parsed;
    at = parsed[1];
  }
}

/** @param {string[]} lines @param {number} at @param {(line: string, at: number) => boolean} stops */
function until(lines, at, stops) {
  while (at < lines.length && !stops(lines[at], at)) at++;
  return at;
}

/** @param {HTMLElement} parent @param {string[]} lines @param {number} depth */
function nest(parent, lines, depth) {
  for (const [node] of blocks(lines, depth + 1)) parent.append(node);
  return parent;
}

/** @param {string[]} lines @param {number} at @param {number} depth @returns {Parsed} */
function block(lines, at, depth) {
  const line = lines[at];
  const title = heading.exec(line);
  if (title) return [h(title[1].length < 3 ? "h3" : "h4", "", inline(title[2])), at + 1];
  if (fence.test(line)) return code(lines, at);
  if (rule.test(line)) return [h("hr", ""), at + 1];
  if (depth < deepest && bullet.test(line)) return list(lines, at, depth);
  if (depth < deepest && quote.test(line)) {
    const end = until(lines, at, (next) => !quote.test(next));
    return [nest(h("blockquote", ""), lines.slice(at, end).map((next) => next.replace(quote, "")), depth), end];
  }
  if (startsTable(lines, at)) return table(lines, at);
  const end = until(lines, at + 1, (next, i) =>
    !next.trim() || [fence, heading, rule, quote, bullet].some((start) => start.test(next)) || startsTable(lines, i));
  return [h("p", "", inline(lines.slice(at, end).join("\n"))), end];
}

/** @param {string} line @param {number} most */
const outdent = (line, most) => line.replace(/^[ \t]+/, (indent) => indent.slice(most));

/** @param {string[]} lines @param {number} at @returns {Parsed} */
function code(lines, at) {
  const [, indent, marker, syntax] = fence.exec(lines[at]) ?? [];
  const end = until(lines, at + 1, (line) => line.trim().startsWith(marker) && /^(`+|~+)$/.test(line.trim()));
  const text = lines.slice(at + 1, end).map((line) => outdent(line, indent.length)).join("\n");
  return [h("div", "listing", syntax.trim() === "diff" ? diff(text) : h("pre", "", text), copyButton(text)), end + 1];
}

/** @param {string[]} lines @param {number} at @param {number} depth @returns {Parsed} */
function list(lines, at, depth) {
  const [, indent, first] = bullet.exec(lines[at]) ?? [];
  const ordered = first.length > 1;
  const node = ordered ? h("ol", "") : h("ul", "");
  for (let item; (item = bullet.exec(lines[at] ?? "")) && item[2].length > 1 === ordered && !rule.test(lines[at]); ) {
    const width = item[0].length;
    const end = until(lines, at + 1, (line) => line.trim() !== "" && line[0] !== "\t" && line.search(/\S/) < indent.length + 2);
    const opening = lines[at].slice(width).replace(/^\[([ x])\] /, (_, done) => (done === "x" ? "☑ " : "☐ "));
    // A number that the model chose is kept, unless it wrote "1." throughout.
    const entry = h("li", ordered && item[2] !== "1." ? { value: parseInt(item[2]) } : "");
    node.append(nest(entry, [opening, ...lines.slice(at + 1, end).map((line) => outdent(line, width))], depth));
    at = end;
  }
  return [node, at];
}

/** @param {string[]} lines @param {number} at */
const startsTable = (lines, at) => lines[at].includes("|") && tableRule.test(lines[at + 1] ?? "");

/** @param {string} line */
const cells = (line) => line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));

/** @param {string[]} lines @param {number} at @returns {Parsed} */
function table(lines, at) {
  const aligns = cells(lines[at + 1]).map((cell) => (!cell.endsWith(":") ? "" : cell.startsWith(":") ? "center" : "right"));
  const end = until(lines, at + 2, (line) => !line.includes("|"));
  const node = h("table", "");
  for (const [i, line] of [lines[at], ...lines.slice(at + 2, end)].entries()) {
    const row = node.appendChild(h("tr", ""));
    for (const [column, cell] of cells(line).entries()) row.append(h(i ? "td" : "th", aligns[column] ?? "", inline(cell)));
  }
  return [h("div", "table", node), end];
}
