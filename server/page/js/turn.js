// One turn in full: its figures, its calls, and the JSON that went out and came back.

import { request } from "./api.js";
import { drawCall } from "./call.js";
import { inputSeries, legend } from "./chart.js";
import { copyButton } from "./code.js";
import { h } from "./dom.js";
import { drawJSON, members } from "./json.js";
import { count, dollars, duration, label, language, t, when } from "./words.js";

/** @param {import("./session.js").OpenSession} session @param {Turn} turn @param {number} number */
export async function drawTurn(session, turn, number) {
  const { seq, miss, failures = [], edits = [] } = turn;
  const jobs = session.log.jobsOf(seq);
  // The request for a summary is not part of the conversation; the log has its outcome.
  const exchange = turn.stop === "summary"
    ? [drawDocument("reply", JSON.stringify(session.log.events[seq - 1] ?? {}), `${session.id}-${seq}`)]
    : await drawExchange(session, seq);
  return [
    h("header", "", h("h2", "", t("turn", count(number))), h("small", "", [turn.model, turn.stop, duration(turn.ms), when(turn.time)].join(" · "))),
    h(
      "p",
      "figures",
      ...inputSeries.filter(({ of }) => of(turn) > 0).map(({ name, of }) => legend(name, `${t(name)} ${count(of(turn))}`)),
      h("span", "", `${t("output")} ${count(turn.usage.output)}`),
      legend("cost", dollars(turn.cost_usd)),
    ),
    miss && h("div", "callout", h("b", "", t("miss")), language === "en" ? miss.text : `${label("miss", miss.cause)} (${miss.text})`),
    turn.warning && h("div", "callout", turn.warning),
    ...edits.map((reason) => h("p", "note", t("edited", reason))),
    ...failures.map(({ error }) => h("div", "callout error", h("b", "", t("attempt")), error)),
    ...jobs.map((job) => drawCall(job, session.id)),
    ...exchange,
  ];
}

/** @param {import("./session.js").OpenSession} session @param {number} seq */
async function drawExchange(session, seq) {
  const response = await request(`${session.path}/turns/${seq}`, { signal: session.signal });
  const body = Object.fromEntries(members(await response.text()));
  const proof = body.exact === "true" ? "exact" : body.format === '"dolgo"' ? "ownForm" : "rebuilt";
  const name = `${session.id}-${seq}`;
  return [
    drawDocument("request", body.request, name, h("p", `quiet proof ${proof}`, t(proof)), drawParts(JSON.parse(body.parts))),
    drawDocument("reply", body.event, name),
  ];
}

/** @param {"request" | "reply"} kind @param {string} raw @param {string} name @param {HTMLElement[]} notes */
function drawDocument(kind, raw, name, ...notes) {
  function onclick() {
    const url = URL.createObjectURL(new Blob([raw], { type: "application/json" }));
    h("a", { href: url, download: `${name}-${kind}.json` }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
  }
  const download = h("button", { id: `download-${kind}`, className: "plain", onclick }, t("download"));
  return h("section", kind, h("header", "", h("h3", "", t(kind)), copyButton(raw), download), ...notes, drawJSON(raw));
}

/** What the request's tokens are spent on. @param {Part[]} parts */
function drawParts(parts) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const { kind, tokens } of parts) sums.set(kind, (sums.get(kind) ?? 0) + tokens);
  const bar = h("div", "parts");
  for (const [kind, tokens] of sums) bar.appendChild(h("i", `part-${kind}`)).style.flexGrow = String(tokens);
  return h("div", "", bar, h("p", "figures", ...[...sums].map(([kind, tokens]) => legend(`part-${kind}`, `${label("part", kind)} ≈${count(tokens)}`))));
}
