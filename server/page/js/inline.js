// Markdown within a paragraph. Every repeat is bounded, so the time is linear in the text.

import { h } from "./dom.js";
import { t } from "./words.js";

const marks = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<!`)(?<ticks>`{1,3})(?!`)(?<code>.{1,1000}?)(?<!`)\k<ticks>(?!`)/,
    /(?<bang>!?)\[(?<text>[^[\]]{0,1000})\]\((?<url>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?: "[^"]{0,200}")?\)/,
    /<(?<angled>(?:https?|mailto):[^\s<>]{1,2000})>/,
    /(?<bare>https?:\/\/[\w.:-]{0,250}\w(?:[/?#](?:[^\s<>()]|\([^\s()]{0,200}\)){0,2000}(?<![.,;:!?*_"'`\]]))?)/,
    /\*\*\*(?<both>[^\s*].{0,1000}?)\*\*\*/,
    /\*\*(?<strong>[^\s*].{0,1000}?)(?<!\s)\*\*(?!\*)/,
    /(?<![\w*])\*(?<em>[^\s*](?:[^*]|\*\*[^*]{1,200}\*\*){0,500}?)(?<!\s)\*(?![\w*])/,
    /(?<![\p{L}\p{N}_])_(?<low>[^\s_][^_]{0,500})(?<!\s)_(?![\p{L}\p{N}_])/u,
    /~~(?<del>[^\s~][^~]{0,1000})~~/,
    /(?<br><br ?\/?>)/,
  ].map((pattern) => pattern.source).join("|"),
  "gsu",
);

const deepest = 6;

/** @param {string} source */
export function inline(source, depth = 0) {
  const nodes = document.createDocumentFragment();
  let at = 0;
  for (const match of depth < deepest ? source.matchAll(marks) : []) {
    nodes.append(source.slice(at, match.index), mark(match.groups ?? {}, depth + 1));
    at = match.index + match[0].length;
  }
  nodes.append(source.slice(at));
  return nodes;
}

/** @param {Record<string, string>} found @param {number} depth */
function mark(found, depth) {
  const { escaped, code, bang, text, url, angled, bare, both, strong, em, low, del } = found;
  if (escaped) return escaped;
  if (code) return h("code", "", code);
  // An image would be fetched with no click, and its address can carry data away.
  if (bang) return link(url, `[${t("image")}${text && `: ${text}`}]`);
  if (url) return link(url, text && !text.includes("://") ? inline(text, depth) : url);
  if (angled || bare) return link(angled ?? bare, angled ?? bare);
  if (both) return h("strong", "", h("em", "", inline(both, depth)));
  if (strong) return h("strong", "", inline(strong, depth));
  if (em || low) return h("em", "", inline(em ?? low, depth));
  return del ? h("del", "", inline(del, depth)) : h("br", "");
}

/** @param {string} url @param {Node | string} content */
const link = (url, content) =>
  /^(https?:\/\/|mailto:)/i.test(url) ? h("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" }, content) : content;
