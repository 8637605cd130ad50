// Shows JSON from its text. Parsing it would round numbers, reorder keys and change escapes.

import { visible } from "./code.js";
import { fold, h } from "./dom.js";
import { count, t } from "./words.js";

const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;
const smallBytes = 1500;
const pageSize = 20;

/**
 * Splits an object or an array into its members, each as it is written.
 * @param {string} raw @returns {[key: string, raw: string][]}
 */
export function members(raw) {
  /** @type {[string, string][]} */
  const found = [];
  let [depth, start, key] = [0, 1, ""];
  for (const { 0: token, index } of raw.matchAll(tokens)) {
    if (depth === 1 && ":,]}".includes(token)) {
      const text = raw.slice(start, index).trim();
      start = index + 1;
      if (token === ":") key = text.slice(1, -1);
      else if (text) found.push([raw[0] === "[" ? String(found.length) : key, text]);
    }
    if ("{[".includes(token)) depth++;
    if ("}]".includes(token)) depth--;
  }
  return found;
}

/** Indents and colours a value. @param {string} raw */
function pretty(raw) {
  const node = h("span", "");
  const all = raw.match(tokens) ?? [];
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  for (const [i, token] of all.entries()) {
    if ("{[".includes(token)) node.append(token + ("}]".includes(all[i + 1]) ? "" : (depth++, line())));
    else if ("}]".includes(token)) node.append(("{[".includes(all[i - 1]) ? "" : (depth--, line())) + token);
    else if (",:".includes(token)) node.append(token === "," ? token + line() : ": ");
    else node.append(h("span", all[i + 1] === ":" ? "key" : token[0] === '"' ? "string" : "literal", visible(token)));
  }
  return node;
}

/** @param {[string, string]} member @param {boolean} open */
function drawMember([key, raw], open) {
  const name = h("span", "key", `${key}: `);
  if (raw.length <= smallBytes && (open || raw.length < 100)) return h("div", "", name, pretty(raw));
  const body = () => [raw.length <= smallBytes || raw[0] === '"' ? pretty(raw) : drawMembers(raw)];
  return fold("", [name, h("span", "quiet", raw.slice(0, 120))], body, open && raw[0] !== '"');
}

/** A long array starts at its end, where a request's news is. @param {string} raw @returns {HTMLElement} */
function drawMembers(raw) {
  const rest = members(raw);
  const list = raw[0] === "[";
  const last = rest.at(-1);
  const earlier = h("button", { className: "plain", onclick: showMore });
  const node = h("div", "", earlier);
  function showMore() {
    const page = rest.splice(list ? -pageSize : -10 * pageSize);
    earlier.after(...page.map((member) => drawMember(member, list ? member === last : !["tools", "system"].includes(member[0]))));
    earlier.textContent = `${t("earlier")} (${count(rest.length)})`;
    earlier.hidden = rest.length === 0;
  }
  showMore();
  return node;
}

/** @param {string} raw an object */
export const drawJSON = (raw) => h("div", "json", drawMembers(raw));
