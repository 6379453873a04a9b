// The one owner of the connection and its retries.
//
// No request stays open, since a browser has only six connections for all its tabs. A read is repeated until it works.
// An action is sent once, and given up if it cannot be sent now. The token travels in a header and never in a cookie,
// so no other site can make a request with it.

const ANSWER_SECONDS = 10;
const TRANSFER_SECONDS = 120;
const RETRY_SECONDS = 2;
const SLOWER_WHEN_HIDDEN = 5;
const UNREACHABLE = "The server cannot be reached.";
const UNANSWERED = "The server did not answer, so this may not have been recorded. Check the page before you try again.";
const tagged = new Map(); // the last answer to each read that came with an ETag

export const token = () => sessionStorage.getItem("token") ?? localStorage.getItem("token");

export async function signIn(typed, remember) {
  const refused = new Error("That token is not known. Check that it was copied whole.");
  if (!/^[\w-]+$/.test(typed)) throw refused;
  await request("me", { headers: { Authorization: `Bearer ${typed}` } }).catch((error) => {
    throw error.status === 401 ? refused : error;
  });
  (remember ? localStorage : sessionStorage).setItem("token", typed);
}

export function forgetToken() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem("token");
  tagged.clear();
}

async function request(path, { headers, seconds = ANSWER_SECONDS, silence = UNREACHABLE, ...options }) {
  const patience = new AbortController();
  let timer = setTimeout(() => patience.abort(), seconds * 1000);
  let response, text;
  try {
    headers = { Authorization: `Bearer ${token()}`, ...headers };
    response = await fetch(path, { ...options, headers, signal: patience.signal });
    clearTimeout(timer);
    timer = setTimeout(() => patience.abort(), TRANSFER_SECONDS * 1000);
    text = await response.text();
  } catch {
    throw new Error(silence);
  } finally {
    clearTimeout(timer);
  }
  if (response.status < 400) return { text, status: response.status, tag: response.headers.get("ETag") };
  const isOurs = response.headers.get("Content-Type") === "application/json"; // else a proxy has answered
  const fallback = response.status >= 502 ? silence : `The server answered ${response.status}.`;
  throw Object.assign(new Error(isOurs ? JSON.parse(text).detail : fallback), { status: response.status });
}

export const getText = async (path) => (await request(path, {})).text;

export async function get(path) {
  const known = tagged.get(path);
  const { text, status, tag } = await request(path, { headers: known && { "If-None-Match": known.tag } });
  if (status === 304) return known.value;
  const value = JSON.parse(text);
  if (tag) tagged.set(path, { tag, value });
  return value;
}

/** A session's events after that one. */
export async function eventsAfter(path, last) {
  const { text } = await request(`${path}/events?follow=false`, { headers: { "Last-Event-ID": last } });
  return text.split("\n").filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6)));
}

/** `reachesHost` allows the time that the server needs to log in there. */
export async function post(path, body = {}, { reachesHost = false } = {}) {
  const { text } = await request(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    seconds: reachesHost ? TRANSFER_SECONDS : ANSWER_SECONDS,
    silence: UNANSWERED,
  });
  return JSON.parse(text);
}

/** Repeats a read, one at a time, until it is stopped. `onResult` hears of each, with its error if it failed. */
export class Poller {
  #timer;
  #latest = Promise.resolve();
  #stopped = false;

  constructor(read, seconds, onResult) {
    Object.assign(this, { read, seconds, onResult });
  }

  /** Resolves once a read that began after this call has ended. */
  now(isAsked = true) {
    return (this.#latest = this.#latest.then(() => this.#poll(isAsked)).catch(reportError));
  }

  stop() {
    this.#stopped = true;
  }

  async #poll(isAsked) {
    clearTimeout(this.#timer);
    if (this.#stopped) return;
    const result = await this.read(isAsked).then((data) => ({ data }), (error) => ({ error }));
    if (this.#stopped) return;
    const seconds = result.error ? RETRY_SECONDS : this.seconds;
    this.#timer = setTimeout(() => this.now(Boolean(result.error)), seconds * 1000 * (document.hidden ? SLOWER_WHEN_HIDDEN : 1));
    this.onResult(result);
  }
}
