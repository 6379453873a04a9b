// The one owner of the connection and its retries.
//
// No request stays open, since a browser has only six connections for all its tabs. A read is repeated until it works.
// An action is sent once, and given up if it cannot be sent now. The token travels in a header and never in a cookie,
// so no other site can make a request with it.

const ANSWER_SECONDS = 10;
const LOGIN_SECONDS = 120;
const RETRY_SECONDS = 2;
const SLOWER_WHEN_HIDDEN = 5;
const UNSURE = "This may not have been recorded, so check the page before you try again.";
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

/** An error has a `status` only if it is the service's own refusal. `type` tells its answer from a proxy's page. */
async function request(path, { type = "application/json", ...options }) {
  const isAnAction = options.method === "POST";
  const failure = (words) => new Error(isAnAction ? `${words} ${UNSURE}` : words);
  const silence = failure(isAnAction ? "The server did not answer." : "The server cannot be reached.");
  const { status, headers, text } = await exchange(path, options).catch(() => Promise.reject(silence));
  const isAsExpected = status < 300 && headers.get("Content-Type")?.startsWith(type);
  if (isAsExpected || status === 304) return { text, status, tag: headers.get("ETag") };
  const detail = detailIn(text);
  if (detail) throw Object.assign(new Error(detail), { status });
  if (status >= 502) throw silence;
  throw failure(`The server, or a proxy before it, gave an answer of no use (status ${status}).`);
}

/** Gives up after that many seconds of silence, also in the middle of an answer. */
async function exchange(path, { headers, seconds = ANSWER_SECONDS, ...options }) {
  const patience = new AbortController();
  let timer;
  function waitAfresh() {
    clearTimeout(timer);
    timer = setTimeout(() => patience.abort(), seconds * 1000);
  }
  function transform(piece, onward) {
    waitAfresh();
    onward.enqueue(piece);
  }
  waitAfresh();
  try {
    const signed = { Authorization: `Bearer ${token()}`, ...headers };
    const response = await fetch(path, { ...options, headers: signed, signal: patience.signal });
    const text = await new Response(response.body?.pipeThrough(new TransformStream({ transform }))).text();
    return { status: response.status, headers: response.headers, text };
  } finally {
    clearTimeout(timer);
  }
}

function detailIn(text) {
  try {
    const { detail } = JSON.parse(text);
    return typeof detail === "string" ? detail : "";
  } catch {
    return "";
  }
}

export const getText = async (path, type) => (await request(path, { type })).text;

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
  const options = { type: "text/event-stream", headers: { "Last-Event-ID": last } };
  const { text } = await request(`${path}/events?follow=false`, options);
  return text.split("\n").filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6)));
}

/** `reachesHost` allows the time that the server needs to log in there. */
export async function post(path, body = {}, { reachesHost = false } = {}) {
  const { text } = await request(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    seconds: reachesHost ? LOGIN_SECONDS : ANSWER_SECONDS,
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
    const pace = document.hidden ? SLOWER_WHEN_HIDDEN : 1;
    this.#timer = setTimeout(() => this.now(Boolean(result.error)), seconds * 1000 * pace);
    this.onResult(result);
  }
}
