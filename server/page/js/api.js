// Requests and event streams.

import { sleep } from "./pace.js";
import { t } from "./words.js";

/** A request that failed. Its status is 0 if no answer came. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get passing() {
    return this.status === 0 || this.status >= 500;
  }
}

export const connection = {
  token: "",
  onSignedOut() {},
  /** @type {(lost: boolean) => void} */
  onLost() {},
};

/** @param {string} id */
export const sessionPath = (id) => `v1/sessions/${encodeURIComponent(id)}`;

/** @param {string} path @param {RequestInit} [init] */
export async function request(path, init = {}) {
  const headers = new Headers(init.headers);
  if (connection.token) headers.set("Authorization", `Bearer ${connection.token}`);
  const response = await fetch(path, { ...init, headers }).catch(() => {
    throw init.signal?.reason ?? new Refusal(0, t("unreachable"));
  });
  if (response.ok) return response;
  if (response.status === 401) connection.onSignedOut();
  /** @type {{error?: {message: string}}} */
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.error?.message ?? `HTTP ${response.status}`);
}

/** Keeps long integers, such as an id among a call's arguments, from being rounded. @param {string} text */
function parse(text) {
  /** @param {string} _ @param {unknown} value @param {{source: string}} [context] */
  const exact = (_, value, context) => (context && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value);
  return JSON.parse(text, /[^\d.]\d{16}/.test(text) ? exact : undefined);
}

/** @template T @param {string} path @param {AbortSignal} [signal] @returns {Promise<T>} */
export const get = async (path, signal) => parse(await (await request(path, { signal })).text());

/** @param {string} path @param {object} body @param {string} [key] makes a repeat count once */
export const post = (path, body, key) =>
  request(path, {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(key && { "Idempotency-Key": key }) },
  });

/** Deletes something; that it is gone already is no fault. @param {string} path */
export const remove = (path) => request(path, { method: "DELETE" }).catch(unless(404));

/** @param {number} status @returns {(error: unknown) => void} */
export const unless = (status) => (error) => {
  if (!(error instanceof Refusal && error.status === status)) throw error;
};

/** The server sends a heartbeat every 15 to 30 seconds, so a longer silence is a dead connection. */
const silenceMs = 50_000;

/**
 * Reads server-sent events until the signal or a lasting refusal, and reconnects by itself.
 * EventSource will not do, since it cannot send a token.
 * @template T
 * @param {string} path
 * @param {{signal?: AbortSignal, after?: () => number, onOpen: () => void, onEvent: (event: T) => void}} reader
 */
export async function follow(path, { signal, after, onOpen, onEvent }) {
  for (let failures = 0; !signal?.aborted; await sleep(Math.min(250 * 2 ** failures++, 5000))) {
    const dead = new AbortController();
    let timer = 0;
    const alive = () => {
      clearTimeout(timer);
      timer = setTimeout(() => dead.abort(), silenceMs);
    };
    try {
      alive();
      const response = await request(path, {
        signal: AbortSignal.any(signal ? [signal, dead.signal] : [dead.signal]),
        headers: after?.() ? { "Last-Event-ID": String(after()) } : {},
      });
      connection.onLost(false);
      onOpen();
      for await (const line of lines(response, alive)) {
        failures = 0;
        if (line.startsWith("data: ")) onEvent(parse(line.slice(6)));
      }
    } catch (error) {
      if (error instanceof Refusal && !error.passing && error.status !== 429) throw error;
      if (!signal?.aborted) connection.onLost(true);
    } finally {
      clearTimeout(timer);
    }
  }
}

/** @param {Response} response @param {() => void} onChunk */
async function* lines(response, onChunk) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; (chunk = (await reader?.read())?.value) !== undefined; onChunk()) {
    const parts = chunk.split("\n");
    parts[0] = rest + parts[0];
    rest = parts.pop() ?? "";
    yield* parts;
  }
}
