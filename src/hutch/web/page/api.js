// Calls to the server, and streams that come back by themselves.

const CALL_MS = 30_000;
const BEAT_MS = 15_000; // the server's
const SILENCE_MS = 2 * BEAT_MS + 5000;
const [FIRST_RETRY_MS, LAST_RETRY_MS] = [250, 4000];

export const retryDelay = (failures) => Math.min(FIRST_RETRY_MS * 2 ** failures, LAST_RETRY_MS);

/** By id, because a name can pass to another session. */
export const sessionPath = (id, ...rest) => `/api/sessions/${[id, ...rest].map(encodeURIComponent).join("/")}`;

class Failure extends Error {
  constructor(status, { message, hint }) {
    super(hint ? `${message}; ${hint}` : message);
    this.status = status;
  }
}

async function call(path, options) {
  let response, text;
  try {
    response = await fetch(path, { cache: "no-store", signal: AbortSignal.timeout(CALL_MS), ...options });
    text = await response.text();
  } catch {
    throw new Failure(0, { message: "the server did not answer", hint: "whether it acted is not known" });
  }
  const body = text && response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : null;
  if (response.ok) return body;
  throw new Failure(response.status, body?.error ?? { message: `the server answered ${response.status}` });
}

export const get = (path) => call(path);
export const remove = (path) => call(path, { method: "DELETE" });
export const post = (path, body = {}) =>
  call(path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

/**
 * Follows server-sent events until the returned function is called. `address` is asked anew for each attempt.
 * EventSource's own retry will not do: it gives up on a proxy's 502, and never notices a dead connection.
 */
export function follow(address, handlers, onDown) {
  let source, timer, heard;
  let failures = 0;

  function later(action, delay) {
    clearTimeout(timer);
    timer = setTimeout(action, delay);
  }

  function down() {
    source.close();
    later(connect, retryDelay(failures++));
    onDown(heard);
  }

  function connect() {
    source = new EventSource(address());
    source.onerror = down;
    later(down, SILENCE_MS);
    for (const [name, handle] of Object.entries({ beat() {}, ...handlers })) {
      source.addEventListener(name, (event) => {
        heard = Date.now();
        if (name !== "open" && name !== "fault") failures = 0; // or a lasting fault would be retried at full speed
        later(down, SILENCE_MS);
        handle(event.data && name !== "beat" ? JSON.parse(event.data) : null);
      });
    }
  }

  // A phone that slept has stopped the timers too.
  function wake(event) {
    if (event.type !== "visibilitychange" || Date.now() - heard > BEAT_MS + 2000) {
      failures = 0;
      down();
    }
  }

  const listening = new AbortController();
  for (const name of ["visibilitychange", "online"]) addEventListener(name, wake, { signal: listening.signal });
  connect();
  return () => {
    listening.abort();
    clearTimeout(timer);
    source.close();
  };
}
