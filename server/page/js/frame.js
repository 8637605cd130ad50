// What surrounds a session: the header, the drawer on a phone, the language and the theme.

import { $ } from "./dom.js";
import { href, route } from "./route.js";
import { titleOf } from "./sessions.js";
import { language, t, translatePage } from "./words.js";

const systemDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const system = systemDark.matches ? "dark" : "light";
  const theme = localStorage.getItem("dolgo.theme") ?? system;
  const other = theme === "dark" ? "light" : "dark";
  document.documentElement.style.colorScheme = theme;
  $("theme").textContent = t(other);
  $("theme").onclick = () => {
    if (other === system) localStorage.removeItem("dolgo.theme");
    else localStorage.setItem("dolgo.theme", other);
    applyTheme();
  };
}

/** @param {boolean} open */
function setDrawer(open) {
  if (open === $("main").inert) return;
  $("app").classList.toggle("drawer", open);
  $("menu").ariaExpanded = String(open);
  $("main").inert = open;
  (open ? $("side").querySelector("a") : $("menu"))?.focus();
}

export function startFrame() {
  translatePage();
  applyTheme();
  systemDark.onchange = applyTheme;
  const other = language === "ko" ? "en" : "ko";
  Object.assign($("language"), { lang: other, textContent: other === "ko" ? "한국어" : "English" });
  $("language").onclick = () => {
    localStorage.setItem("dolgo.language", other);
    location.reload();
  };
  $("skip").onclick = () => ($("message").offsetParent ? $("message") : $("main")).focus();
  $("menu").onclick = () => setDrawer(true);
  $("shade").onclick = () => setDrawer(false);
  $("side").addEventListener("click", ({ target }) => target instanceof Element && target.closest("a") && setDrawer(false));
  addEventListener("keydown", (event) => event.key === "Escape" && setDrawer(false));
  addEventListener("resize", () => $("menu").offsetParent || setDrawer(false));
}

/** @param {string} id @param {string} text */
function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text; // or a screen reader would repeat it
}

/** @param {Session} [info] */
export function drawFrame(info) {
  const { session, inspect } = route();
  const status = info?.status ?? "idle";
  const title = info ? titleOf(info) : "";
  say("title", title);
  say("status", status === "idle" ? "" : t(status));
  document.title = title ? `${title} · dolgo` : "dolgo";
  $("app").dataset.status = status;
  Object.assign($("parent"), { hidden: !info?.parent, href: href({ session: info?.parent ?? "", inspect }) });
  Object.assign($("to-chat"), { href: href({ session }), ariaCurrent: inspect ? null : "page" });
  Object.assign($("to-inspect"), { href: href({ session, inspect: true }), ariaCurrent: inspect ? "page" : null });
  $("views").hidden = !session;
  $("chat").hidden = Boolean(inspect);
  $("inspector").hidden = !inspect;
  $("composer").hidden = Boolean(info?.parent);
  $("stop").hidden = status === "idle";
}
