// The message box. What is typed survives a reload, and a failed send.

import { Refusal, post, sessionPath } from "./api.js";
import { $ } from "./dom.js";
import { sleep } from "./pace.js";
import { href, route } from "./route.js";
import { clearError } from "./toast.js";
import { t } from "./words.js";

const box = /** @type {HTMLTextAreaElement} */ ($("message"));
const tries = 3;

/** @param {string} session */
const draftKey = (session) => `dolgo.draft ${session}`;

/** @param {string} session @param {string} text */
function keepDraft(session, text) {
  try {
    sessionStorage.setItem(draftKey(session), text);
  } catch {
    // Too large to store: it is still in the box.
  }
}

/** @param {string} text */
function setText(text) {
  box.value = text;
  fit();
}

function fit() {
  box.style.height = "";
  if (box.value) box.style.height = `${box.scrollHeight}px`;
}

export const restoreDraft = () => setText(sessionStorage.getItem(draftKey(route().session)) ?? "");

/** @param {() => import("./session.js").OpenSession | undefined} current @param {() => void} onSent */
export function startComposer(current, onSent) {
  let sending = false;
  /** The last message that got no answer. Sent again, it keeps its key and so counts once. */
  let unsure = { session: "", text: "", key: "" };

  async function send() {
    const text = box.value;
    const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    const metadata = current()?.info?.metadata.timezone === timezone ? undefined : { timezone };
    const session = route().session || (await createSession());
    if (unsure.session !== session || unsure.text !== text) unsure = { session, text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    await persist(() => post(`${sessionPath(session)}/messages`, { text, metadata }, unsure.key));
    unsure = { session: "", text: "", key: "" };
    // Whatever was typed meanwhile stays.
    const here = route().session === session;
    const rest = here && box.value.startsWith(text) ? box.value.slice(text.length) : here ? box.value : "";
    keepDraft(session, rest);
    if (here) setText(rest);
    clearError();
    onSent();
  }

  $("composer").onsubmit = async (event) => {
    event.preventDefault();
    if (sending || !box.value.trim()) return;
    $("send").ariaDisabled = String((sending = true));
    box.focus();
    await send().finally(() => ($("send").ariaDisabled = String((sending = false))));
  };
  $("stop").onclick = async () => {
    box.focus();
    await post(`${sessionPath(route().session)}/cancel`, {});
  };
  box.placeholder = t("message");
  box.oninput = () => {
    keepDraft(route().session, box.value);
    fit();
  };
  box.onkeydown = (event) => {
    // The Enter that ends a Hangul syllable belongs to the input method. Safari marks it only by the code 229.
    if (event.key !== "Enter" || event.isComposing || event.keyCode === 229) return;
    if (event.shiftKey || (matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey)) return;
    event.preventDefault();
    $("send").click();
  };
}

async function createSession() {
  /** @type {Session} */
  const { id } = await (await post("v1/sessions", {})).json();
  if (!route().session) {
    keepDraft(id, box.value);
    location.hash = href({ session: id });
  }
  keepDraft("", "");
  return id;
}

/** @param {() => Promise<unknown>} attempt */
async function persist(attempt) {
  for (let n = 1; ; await sleep(400 * n++)) {
    try {
      return await attempt();
    } catch (error) {
      if (n === tries || !(error instanceof Refusal && error.passing)) throw error;
    }
  }
}
