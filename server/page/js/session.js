// The open session: its log, kept up to date by the event stream, and its status.

import { Refusal, follow, get, sessionPath } from "./api.js";
import { Log } from "./log.js";
import { coalesce } from "./pace.js";

const changesStatus = new Set(["input", "waiting", "approval", "resume", "cancel", "result", "tool_result"]);

export class OpenSession {
  log = new Log();
  /** @type {Session | undefined} */
  info;
  /** Whether the log has caught up. Drawing it sooner would be wasted. */
  ready = false;
  #closing = new AbortController();
  signal = this.#closing.signal;
  #stream = new AbortController();
  #onChange;
  #onGone;

  /** @param {string} id @param {() => void} onChange @param {(error: unknown) => void} onGone */
  constructor(id, onChange, onGone) {
    this.id = id;
    this.path = sessionPath(id);
    this.#onChange = onChange;
    this.#onGone = onGone;
    document.addEventListener("visibilitychange", () => this.#connect(), { signal: this.signal });
    this.#connect();
  }

  close() {
    this.#closing.abort();
    this.#stream.abort();
  }

  refresh = coalesce(async () => {
    try {
      this.info = await get(this.path, this.signal);
      this.#changed();
    } catch (error) {
      if (error instanceof Refusal && error.status === 404) this.#onGone(error);
      else if (!this.signal.aborted) setTimeout(this.refresh, 2000);
    }
  }, 50);

  #changed() {
    this.ready ||= this.info !== undefined && this.log.events.length >= this.info.seq;
    if (this.ready) this.#onChange();
  }

  // A browser has only six connections to a server, so a hidden tab gives its own up.
  #connect() {
    this.#stream.abort();
    if (document.hidden) return;
    this.#stream = new AbortController();
    follow(`${this.path}/events`, {
      signal: this.#stream.signal,
      after: () => this.log.events.length,
      onOpen: () => {
        this.log.gap();
        void this.refresh();
      },
      onEvent: (/** @type {LoopEvent} */ event) => {
        this.log.add(event);
        if (changesStatus.has(event.type)) void this.refresh();
        this.#changed();
      },
    }).catch(this.#onGone);
  }
}
