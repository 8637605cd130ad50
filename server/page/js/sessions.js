// The list of sessions.

import { get, remove, sessionPath } from "./api.js";
import { $, h, redraw } from "./dom.js";
import { href, route } from "./route.js";
import { t, when } from "./words.js";

const pageSize = 30;

/** @type {Map<string, SessionInfo>} */
const known = new Map();
let next = "";
let drawn = "";

/** @param {SessionInfo} [info] */
export const titleOf = (info) => info?.title || t("newChat");

/** Loads the newest sessions. Older pages stay if these reach back to them. */
export async function loadSessions() {
  /** @type {SessionPage} */
  const page = await get(`v1/sessions?limit=${pageSize}`);
  const oldest = page.sessions.at(-1);
  const joins = page.next && oldest && known.get(oldest.id)?.seq === oldest.seq;
  for (const info of known.values()) if (!joins || Date.parse(info.updated) > Date.parse(oldest.updated)) known.delete(info.id);
  add(page.sessions, joins ? next : page.next);
}

/** @param {SessionInfo[]} sessions */
function add(sessions, after = "") {
  for (const info of sessions) known.set(info.id, info);
  next = after;
  drawSessions();
}

$("more").onclick = async () => {
  /** @type {SessionPage} */
  const page = await get(`v1/sessions?limit=${pageSize}&after=${encodeURIComponent(next)}`);
  add(page.sessions, page.next);
  document.getElementById(`open-${page.sessions[0]?.id}`)?.focus();
};

/** @param {SessionInfo} info */
export function updateSession(info) {
  if (!info.parent && info.seq >= (known.get(info.id)?.seq ?? 0)) add([info], next);
}

/** @param {string} id */
export function forgetSession(id) {
  known.delete(id);
  drawSessions();
  if (route().session === id) location.replace("#");
}

export function drawSessions() {
  const { session, inspect } = route();
  const sessions = [...known.values()].sort((a, b) => Date.parse(b.updated) - Date.parse(a.updated));
  $("more").hidden = !next;
  // A row that is replaced between press and release loses the click.
  const state = JSON.stringify([session, inspect, sessions.map((info) => [info.id, info.title, info.status, when(info.updated)])]);
  if (state === drawn) return;
  drawn = state;
  redraw($("sessions"), ...sessions.map((info) => drawRow(info, info.id === session, inspect)));
}

/** @param {SessionInfo} info @param {boolean} current @param {boolean} [inspect] */
function drawRow(info, current, inspect) {
  const { id, status } = info;
  const title = titleOf(info);
  async function onclick() {
    if (!confirm(t("confirmDelete", title))) return;
    await remove(sessionPath(id));
    forgetSession(id);
    $("new").focus();
  }
  return h(
    "li",
    "entry",
    h(
      "a",
      { id: `open-${id}`, href: href({ session: id, inspect }), ariaCurrent: current ? "page" : null },
      h("span", "", title),
      h("small", status, status === "idle" ? when(info.updated) : t(status)),
    ),
    h("button", { id: `delete-${id}`, className: "plain writing", ariaLabel: t("delete", title), title: t("delete", title), onclick }, "×"),
  );
}
