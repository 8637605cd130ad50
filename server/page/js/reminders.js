// Reminders: those to come, and those that fall due.

import { get, remove } from "./api.js";
import { $, h, redraw } from "./dom.js";
import { href } from "./route.js";
import { toast } from "./toast.js";
import { t, when } from "./words.js";

/** @type {Reminder[]} */
let pending = [];

/** @param {boolean} [reconnected] also shows those that fell due while the stream was down */
export async function loadReminders(reconnected) {
  /** @type {{reminders: Reminder[]}} */
  const { reminders } = await get("v1/reminders");
  for (const old of reconnected ? pending : []) {
    if (Date.parse(old.at) <= Date.now() && !reminders.some(({ id }) => id === old.id)) showDue(old.session, old.text);
  }
  pending = reminders;
  draw();
}

/** @param {string} session @param {string} text */
export function showDue(session, text) {
  const due = pending.find((reminder) => reminder.session === session && reminder.text === text);
  pending = pending.filter((reminder) => reminder !== due);
  draw();
  toast("due", h("b", "", t("reminder")), h("a", { href: href({ session }) }, text));
  if (document.hidden) document.title = `● ${text}`;
}

function draw() {
  $("reminders").hidden = pending.length === 0;
  redraw($("reminder-list"), ...pending.map(drawRow));
}

/** @param {Reminder} reminder */
function drawRow({ id, session, text, at }) {
  async function onclick() {
    await remove(`v1/reminders/${encodeURIComponent(id)}`);
    await loadReminders();
  }
  const cancel = t("cancelReminder", text);
  return h(
    "li",
    "entry",
    h("a", { id: `open-${id}`, href: href({ session }), title: text }, h("span", "", text), h("small", "", when(at))),
    h("button", { id: `cancel-${id}`, className: "plain writing", ariaLabel: cancel, title: cancel, onclick }, "×"),
  );
}
