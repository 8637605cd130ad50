// The loop as it ran: each request, and under it the tool calls that it led to.

import { h } from "./dom.js";
import { gist } from "./log.js";
import { count, duration, label, t } from "./words.js";

/** @typedef {import("./log.js").Log} Log */
/** @typedef {{kind: string, name: string, detail: string, start: number, ms?: number}} Span */

const pageSize = 25;

/** @param {string} kind @param {string} name @param {string} detail @param {LoopEvent} [end] @returns {Span} */
const span = (kind, name, detail, end) => ({ kind, name, detail, ms: end && (end.ms ?? 0), start: Date.parse(end?.time ?? "") - (end?.ms ?? 0) });

/** @param {Turn} turn @param {Log} log */
function spansOf({ seq, stop, miss, failures = [] }, log) {
  const spans = failures.map((failure) => span("failed", t("attempt"), failure.kind, log.events[failure.seq - 1]));
  if (stop !== "failed") {
    spans.push(span("request", t(stop === "summary" ? "summary" : "request"), miss ? label("miss", miss.cause) : "", log.events[seq - 1]));
  }
  for (const { call, end } of log.jobsOf(seq)) spans.push(span(end?.tool_result?.is_error ? "tool failed" : "tool", call.name, gist(call), end));
  return spans;
}

/**
 * Moves the spans onto an axis from zero that leaves out idle time, such as a wait for approval.
 * @param {Span[]} spans @returns {number} the length of the axis
 */
function closeGaps(spans) {
  let [idle, end] = [0, 0];
  for (const one of spans.filter(({ ms }) => ms !== undefined).sort((a, b) => a.start - b.start)) {
    idle = Math.max(idle, one.start - end);
    one.start -= idle;
    end = Math.max(end, one.start + (one.ms ?? 0));
  }
  return end || 1;
}

/** @param {Span} one @param {number} length */
function drawSpan({ kind, name, detail, start, ms }, length) {
  const bar = ms !== undefined && h("i", "");
  if (bar) Object.assign(bar.style, { left: `${(100 * start) / length}%`, width: `${(100 * (ms ?? 0)) / length}%` });
  return h("span", `span ${kind}`, h("span", "name", h("b", "", name), h("small", "", detail)), h("span", "track", bar), h("small", "", bar ? duration(ms) : "…"));
}

/**
 * Draws the page of turns that holds the selected one.
 * @param {Turn[]} turns @param {Log} log @param {number} selected @param {(index: number, reveal?: boolean) => void} onSelect
 */
export function drawTimeline(turns, log, selected, onSelect) {
  const first = selected - (selected % pageSize);
  const page = turns.slice(first, first + pageSize);
  const end = first + page.length;
  const spans = page.map((turn) => spansOf(turn, log));
  const length = closeGaps(spans.flat());
  const rows = page.flatMap((turn, i) => [
    turn.prompt !== page[i - 1]?.prompt && h("h3", "", log.prompts[turn.prompt - 1]?.slice(0, 200)),
    h(
      "button",
      { id: `turn-${turn.seq}`, className: "step", ariaCurrent: String(first + i === selected), onclick: () => onSelect(first + i, true) },
      h("small", "", count(first + i + 1)),
      h("span", "", ...spans[i].map((one) => drawSpan(one, length))),
    ),
  ]);
  const pager = turns.length > pageSize && h(
    "span",
    "pager",
    h("button", { id: "previous", className: "plain", ariaLabel: t("previous"), disabled: first === 0, onclick: () => onSelect(first - 1) }, "‹"),
    t("range", `${count(first + 1)}–${count(end)}`, count(turns.length)),
    h("button", { id: "next", className: "plain", ariaLabel: t("next"), disabled: end === turns.length, onclick: () => onSelect(end) }, "›"),
  );
  return [h("header", "", h("h2", "", t("timeline")), pager), ...rows];
}
