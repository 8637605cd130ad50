// Finds a token: in the link, in the browser's storage, or typed in.

import { Refusal, connection, get } from "./api.js";
import { $ } from "./dom.js";
import { t } from "./words.js";

const key = `dolgo.token ${location.pathname}`;

/** Moves a token out of the address bar, so that it is not bookmarked or shared. */
export function takeLinkToken() {
  const params = new URLSearchParams(location.hash.slice(1));
  const token = params.get("token");
  if (token === null) return false;
  sessionStorage.setItem(key, token);
  params.delete("token");
  history.replaceState(null, "", params.size ? `#${params}` : location.pathname + location.search);
  return true;
}

/** @param {string} token @returns {Promise<Me | undefined>} */
async function tryToken(token) {
  if (/[^!-~]/.test(token)) return undefined; // no header could carry it
  connection.token = token;
  try {
    /** @type {Me} */
    const me = await get("v1/me");
    sessionStorage.setItem(key, token);
    // Somebody else's link must not push out the token that this browser keeps.
    if (token && !me.read_only && !localStorage.getItem(key)) localStorage.setItem(key, token);
    return me;
  } catch (error) {
    if (!(error instanceof Refusal) || error.status !== 401) throw error;
    if (localStorage.getItem(key) === token) localStorage.removeItem(key);
    return undefined;
  }
}

/** @returns {Promise<Me>} */
export async function signIn() {
  takeLinkToken();
  const known = [sessionStorage.getItem(key) ?? "", localStorage.getItem(key) ?? ""].filter(Boolean);
  // With no token, a server that has a login of its own may still know the user.
  for (const token of new Set([...known, ""])) {
    const me = await tryToken(token);
    if (me) return me;
  }
  sessionStorage.removeItem(key);
  return askForToken(known.length > 0);
}

/** @param {boolean} refused @returns {Promise<Me>} */
function askForToken(refused) {
  const input = /** @type {HTMLInputElement} */ ($("token"));
  $("sign-in").hidden = false;
  $("sign-in-error").textContent = refused ? t("badToken") : "";
  input.focus();
  return new Promise((resolve) => {
    $("sign-in").onsubmit = async (event) => {
      event.preventDefault();
      const me = await tryToken(input.value.match(/#token=([^&\s]+)/)?.[1] ?? input.value.trim());
      if (!me) return void ($("sign-in-error").textContent = t("badToken"));
      input.value = "";
      $("sign-in").hidden = true;
      resolve(me);
    };
  });
}

export function signOut() {
  if (localStorage.getItem(key) === connection.token) localStorage.removeItem(key);
  for (const name of Object.keys(sessionStorage)) if (name.startsWith("dolgo.")) sessionStorage.removeItem(name);
  location.replace(location.pathname);
}

/** Follows a sign-out in another tab. */
export function watchSignOut() {
  addEventListener("storage", (event) => {
    if (event.key === key && event.oldValue === connection.token && !event.newValue) signOut();
  });
}
