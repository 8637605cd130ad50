// Ties the totals, the chart, the timeline and the selected turn together.

import { get } from "./api.js";
import { drawChart } from "./chart.js";
import { $, fill, h, redraw } from "./dom.js";
import { coalesce } from "./pace.js";
import { href, route } from "./route.js";
import { titleOf } from "./sessions.js";
import { drawTimeline } from "./timeline.js";
import { drawTurn } from "./turn.js";
import { count, dollars, inputOf, percent, t } from "./words.js";

export class Inspector {
  /** @type {Turn[]} */
  #turns = [];
  #selected = 0;
  /** How many events the log had when the turns were loaded. */
  #loaded = -1;
  /** The seq that the address asks for; 0 follows the latest turn. */
  #wanted = 0;
  /** What the turn's panel shows, so that it is not redrawn under the reader. */
  #shown = "";
  /** @type {((index: number) => void) | undefined} */
  #moveCursor;
  #session;

  /** @param {import("./session.js").OpenSession} session */
  constructor(session) {
    this.#session = session;
    for (const id of ["totals", "chart", "timeline", "subagents", "turn"]) fill($(id));
  }

  draw() {
    if (!this.#session.ready) return;
    if (this.#loaded !== this.#session.log.events.length) void this.#load();
    if (this.#wanted !== route().turn) this.#drawSelection();
  }

  #load = coalesce(async () => {
    const { id, path, log, signal } = this.#session;
    const events = log.events.length;
    if (events === this.#loaded) return;
    /** @type {[TurnList, SessionPage]} */
    const [{ turns, total }, children] = await Promise.all([
      get(`${path}/turns`, signal),
      get(`v1/sessions?limit=500&parent=${encodeURIComponent(id)}`, signal),
    ]);
    [this.#turns, this.#loaded] = [turns, events];
    drawTotals(total);
    drawSubagents(children.sessions);
    if (turns.length === 0) return void fill($("chart"), h("p", "quiet", t("noTurns")));
    const chart = drawChart(turns, this.#select);
    redraw($("chart"), ...chart.nodes);
    this.#moveCursor = chart.select;
    this.#drawSelection();
  }, 1000);

  /** @param {number} index @param {boolean} [reveal] */
  #select = (index, reveal) => {
    history.replaceState(null, "", href({ session: this.#session.id, inspect: true, turn: this.#turns[index].seq }));
    this.#drawSelection();
    if (reveal && getComputedStyle($("turn")).position !== "sticky") $("turn").scrollIntoView();
  };

  #drawSelection() {
    const wanted = (this.#wanted = route().turn ?? 0);
    if (this.#turns.length === 0) return;
    this.#selected = Math.max(0, this.#turns.findLastIndex((turn) => !wanted || turn.seq <= wanted));
    this.#moveCursor?.(this.#selected);
    redraw($("timeline"), ...drawTimeline(this.#turns, this.#session.log, this.#selected, this.#select));
    void this.#loadTurn();
  }

  #loadTurn = coalesce(async () => {
    const turn = this.#turns[this.#selected];
    const state = `${turn.seq} ${this.#session.log.jobsOf(turn.seq).map((job) => job.end?.seq)}`;
    if (state === this.#shown) return;
    $("turn").ariaBusy = "true";
    const nodes = await drawTurn(this.#session, turn, this.#selected + 1).finally(() => ($("turn").ariaBusy = null));
    this.#session.signal.throwIfAborted();
    this.#shown = state;
    redraw($("turn"), ...nodes);
  });
}

/** @param {Spend} total */
function drawTotals({ turns, usage, cost_usd }) {
  const figures = [
    [t("turns"), count(turns)],
    [t("input"), count(inputOf(usage))],
    [t("hitRate"), percent(usage.cache_read / inputOf(usage) || 0)],
    [t("output"), count(usage.output)],
    [t("cost"), dollars(cost_usd)],
  ];
  fill($("totals"), ...figures.map(([name, value]) => h("div", "", h("dt", "", name), h("dd", "", value))));
}

/** @param {SessionInfo[]} children */
function drawSubagents(children) {
  const links = children.map((info) => h("a", { id: `child-${info.id}`, href: href({ session: info.id, inspect: true }) }, titleOf(info)));
  redraw($("subagents"), links.length > 0 && h("h2", "", t("subagents")), ...links);
}
