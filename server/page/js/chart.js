// Input tokens and cost by turn. A series is one path, however many turns there are.

import { h } from "./dom.js";
import { count, dollars, inputOf, label, t } from "./words.js";

/** @typedef {{name: import("./words.js").Key, of: (turn: Turn) => number}} Series */

/** @type {Series[]} */
export const inputSeries = [
  { name: "cached", of: (turn) => turn.usage.cache_read },
  { name: "written", of: (turn) => turn.usage.cache_write },
  { name: "fresh", of: (turn) => turn.usage.input },
];

/** @type {Series[]} */
const costSeries = [{ name: "cost", of: (turn) => turn.cost_usd ?? 0 }];

/** Fewer turns than this leave room on the right, rather than making wide bars. */
const leastSlots = 10;
/** With more turns than this, bars touch. */
const crowded = 200;

/** @param {string} className @param {string} text */
export const legend = (className, text) => h("span", "legend", h("i", className), text);

/** @param {"svg" | "path"} tag @param {Record<string, string>} attributes */
function svg(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** @param {Turn[]} turns @param {number} slots @param {Series[]} series @param {string} className */
function plot(turns, slots, series, className) {
  const node = svg("svg", { class: className, viewBox: `0 0 ${slots} 100`, preserveAspectRatio: "none" });
  const most = turns.reduce((top, turn) => Math.max(top, series.reduce((sum, { of }) => sum + of(turn), 0)), 0);
  const gap = slots > crowded ? 0 : 0.15;
  const floors = turns.map(() => 100);
  for (const { name, of } of series) {
    const bars = turns.map((turn, i) => {
      const height = (100 * of(turn)) / most || 0;
      return height ? `M${i + gap} ${(floors[i] -= height).toFixed(2)}h${1 - 2 * gap}v${height.toFixed(2)}H${i + gap}z` : "";
    });
    node.append(svg("path", { class: name, d: bars.join("") }));
  }
  return { node, most };
}

/** @param {Turn[]} turns @param {number} index */
function describe(turns, index) {
  const { usage, cost_usd, miss } = turns[index];
  const parts = [t("turn", count(index + 1)), `${t("cached")} ${count(usage.cache_read)}`, `${t("allFresh")} ${count(inputOf(usage) - usage.cache_read)}`, dollars(cost_usd)];
  return parts.join(" · ") + (miss ? ` · ${t("miss")}: ${label("miss", miss.cause)}` : "");
}

/**
 * The chart is a slider, so the arrow keys walk through the turns.
 * @param {Turn[]} turns @param {(index: number) => void} onSelect
 */
export function drawChart(turns, onSelect) {
  const slots = Math.max(turns.length, leastSlots);
  const tokens = plot(turns, slots, inputSeries, "tokens");
  const cost = plot(turns, slots, costSeries, "costs");
  const misses = svg("svg", { class: "misses", viewBox: `0 0 ${slots} 2`, preserveAspectRatio: "none" });
  misses.append(svg("path", { d: turns.map((turn, i) => (turn.miss ? `M${i + 0.5} 1h0` : "")).join("") }));
  const cursor = h("div", "cursor");
  const reading = h("p", "quiet readout");
  const area = h(
    "div",
    { id: "plots", className: slots > crowded ? "crowded" : "", role: "slider", tabIndex: 0, ariaLabel: t("chart"), ariaValueMin: "1", ariaValueMax: String(turns.length) },
    cursor, misses, tokens.node, cost.node,
  );
  let selected = 0;
  /** @param {number} index */
  const within = (index) => Math.max(0, Math.min(turns.length - 1, index));
  /** @param {MouseEvent} event */
  const under = (event) => within(Math.floor(((event.clientX - area.getBoundingClientRect().left) / area.clientWidth) * slots));
  area.onclick = (event) => onSelect(under(event));
  area.onpointermove = (event) => (reading.textContent = describe(turns, under(event)));
  area.onpointerleave = () => (reading.textContent = describe(turns, selected));
  area.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -25, PageUp: 25, Home: -slots, End: slots }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    onSelect(within(selected + step));
  };
  const priced = turns.some((turn) => turn.cost_usd !== null);
  const nodes = [
    h("header", "", h("h2", "", t("chart")), ...[...inputSeries, ...costSeries].map(({ name }) => legend(name, t(name))), legend("miss", t("miss"))),
    h("div", "axes", h("div", "scale", h("span", "", count(tokens.most)), h("span", "", dollars(priced ? cost.most : null))), area),
    reading,
  ];
  /** @param {number} index */
  function select(index) {
    selected = index;
    Object.assign(cursor.style, { left: `${(100 * index) / slots}%`, width: `${100 / slots}%` });
    area.ariaValueNow = String(index + 1);
    area.ariaValueText = reading.textContent = describe(turns, index);
  }
  return { nodes, select };
}
