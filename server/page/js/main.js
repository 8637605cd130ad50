// Signs in, and shows what the address asks for.

import { connection } from "./api.js";
import { signIn, signOut, takeLinkToken, watchSignOut } from "./auth.js";
import { Chat } from "./chat.js";
import { restoreDraft, startComposer } from "./composer.js";
import { $ } from "./dom.js";
import { drawFrame, startFrame } from "./frame.js";
import { Inspector } from "./inspector.js";
import { watchNews } from "./news.js";
import { coalesce } from "./pace.js";
import { route } from "./route.js";
import { OpenSession } from "./session.js";
import { drawSessions, forgetSession } from "./sessions.js";
import { showError } from "./toast.js";

/** @type {{id: string, session?: OpenSession, chat: Chat, inspector?: Inspector} | undefined} */
let shown;

const draw = coalesce(async () => {
  await new Promise(requestAnimationFrame);
  drawFrame(shown?.session?.info);
  (route().inspect ? shown?.inspector : shown?.chat)?.draw();
});

function navigate() {
  const id = route().session;
  if (id !== shown?.id) {
    shown?.session?.close();
    /** @param {unknown} error */
    const onGone = (error) => {
      if (!session?.info) showError(error); // one that was open has just been deleted
      forgetSession(id);
    };
    const session = id ? new OpenSession(id, draw, onGone) : undefined;
    shown = { id, session, chat: new Chat(session), inspector: session && new Inspector(session) };
    drawFrame();
    restoreDraft();
    if (!id) $("message").focus();
  }
  drawSessions();
  void draw();
}

async function start() {
  startFrame();
  const me = await signIn();
  connection.onSignedOut = () => location.reload();
  connection.onLost = (lost) => ($("offline").hidden = !lost);
  $("app").classList.toggle("read-only", me.read_only);
  $("app").hidden = false;
  $("sign-out").hidden = !connection.token;
  $("sign-out").onclick = signOut;
  watchSignOut();
  startComposer(() => shown?.session, () => {
    shown?.chat.follow();
    void shown?.session?.refresh();
  });
  addEventListener("hashchange", navigate);
  addEventListener("resize", draw);
  document.addEventListener("visibilitychange", draw);
  navigate();
  await watchNews(me);
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showError(event.reason);
});
addEventListener("hashchange", () => takeLinkToken() && location.reload());
void start();
