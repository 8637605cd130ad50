// Keeps the side bar up to date with all of the user's sessions.

import { connection, follow, get } from "./api.js";
import { $ } from "./dom.js";
import { coalesce, sleep } from "./pace.js";
import { loadReminders, showDue } from "./reminders.js";
import { forgetSession, loadSessions, updateSession } from "./sessions.js";
import { showError } from "./toast.js";
import { dollars, t } from "./words.js";

const pollMs = 2000;

/** @param {Me} me */
function drawUser({ user, today }) {
  $("user").textContent = today.cost_usd === null ? user : t("today", user, dollars(today.cost_usd));
}

const refresh = coalesce(async () => {
  await loadReminders();
  drawUser(await get("v1/me"));
}, 500);

let applying = Promise.resolve();

/** News waits for the lists that are loading, which would otherwise overwrite it. @param {News | "open"} news */
function take(news) {
  applying = applying.then(() => apply(news)).catch(showError);
}

/** @param {News | "open"} news */
async function apply(news) {
  if (news === "open") return void (await Promise.all([loadSessions(), loadReminders(true)]));
  if (news.type === "reminder") return showDue(news.session, news.text ?? "");
  if (news.info) updateSession(news.info);
  else forgetSession(news.session);
  void refresh();
}

/** @param {Me} me */
export async function watchNews(me) {
  drawUser(me);
  take("open");
  // A read-only server hears nothing of what other processes write.
  while (me.read_only) {
    await sleep(pollMs);
    if (!document.hidden) connection.onLost(await loadSessions().then(() => false, () => true));
  }
  // One tab reads the stream for all, since a browser has only six connections to a server.
  const name = `dolgo.news ${location.pathname} ${me.user}`;
  const tabs = navigator.locks && new BroadcastChannel(name);
  tabs?.addEventListener("message", (event) => take(event.data));
  /** @param {News | "open"} news */
  const share = (news) => {
    tabs?.postMessage(news);
    take(news);
  };
  const read = () => follow("v1/events", { onOpen: () => share("open"), onEvent: share });
  await (navigator.locks?.request(name, read) ?? read());
}
