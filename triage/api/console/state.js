// The one owner of the page's state. Everything on the screen is drawn from it, and only this file changes it.
//
// A page is an object with `load(state, isAsked)`, which fetches its data, `draw(data)`, `title(data)`, how many
// `seconds` lie between loads, and perhaps `hasNews(before, after)`, which says whether something must be seen at once.

import { forgetToken, get, Poller, token } from "./connection.js";

export const state = {
  me: null, // who is signed in
  page: null,
  path: "", // of the address, after the #
  subject: "", // the host or session that it names
  query: {}, // a list's filters
  data: null, // until the first load has ended
  trouble: null, // the error of the last load
  folds: {}, // those that a person has opened or closed
  isPrinting: false,
  drafts: JSON.parse(sessionStorage.getItem("drafts")) ?? {}, // what has been typed and not sent, by form
  sending: new Set(),
  results: {}, // by form: {problem} or {done}
};

const MOST_PLACES = 20;
const places = new Map(); // how each entry of the browser's history was left
let screen, findPage, poller, entry;

export function begin(theScreen, pageFor) {
  [screen, findPage] = [theScreen, pageFor];
  history.scrollRestoration = "manual";
  addEventListener("hashchange", arrive);
  addEventListener("online", refresh);
  addEventListener("storage", ({ key }) => key === "token" && forgetPerson()); // another tab has signed in or out
  addEventListener("beforeprint", () => change({ isPrinting: true }));
  addEventListener("afterprint", () => change({ isPrinting: false }));
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  arrive();
}

function change(changes) {
  Object.assign(state, changes);
  screen.draw();
}

/** Shows the page that the address names: from its top, or as it was left if the way here was Back. */
export function arrive() {
  const from = leave();
  if (!history.state) history.replaceState({ id: Math.random(), from }, "");
  entry = history.state.id;
  const place = places.get(entry);
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [page, subject] = token() ? findPage(path) : [];
  const remembered = { data: place?.data ?? null, folds: place?.folds ?? {} };
  const filters = Object.fromEntries(new URLSearchParams(query));
  change({ page, path, subject, query: filters, trouble: null, results: {}, ...remembered });
  screen.goTo(place?.position);
  if (!page) return;
  poller = new Poller(load, page.seconds, take);
  refresh();
}

function leave() {
  poller?.stop();
  if (!state.data) return null;
  places.delete(entry);
  places.set(entry, { data: state.data, folds: state.folds, position: screen.position() });
  if (places.size > MOST_PLACES) places.delete(places.keys().next().value);
  return { path: state.path };
}

async function load(isAsked) {
  const before = { ...state };
  const me = before.me ?? (await get("me"));
  return { me, data: await before.page.load({ ...before, me }, isAsked) };
}

function take({ data: loaded, error }) {
  if (error?.status === 401) return turnAway();
  if (error) return change({ trouble: error });
  const hasNews = state.data && state.page.hasNews?.(state.data, loaded.data);
  change({ ...loaded, trouble: null });
  if (hasNews) screen.scrollToNews();
}

export const refresh = () => poller?.now();
export const go = (path) => (location.hash = `#/${path}`);
export const cameFrom = () => history.state?.from;

export function showNews() {
  screen.goTo();
  screen.scrollToNews();
}

export function signOut() {
  forgetToken();
  keepAll({});
  forgetPerson();
}

/** What was typed is kept for when they are back. */
function turnAway() {
  forgetToken();
  forgetPerson();
  const message = "You are signed out, since the token is no longer valid. Sign in again.";
  change({ trouble: { status: 401, message } });
}

function forgetPerson() {
  places.clear();
  Object.assign(state, { me: null, data: null });
  arrive();
}

/** Filters stand in the address, so that a link, a reload and Back all keep them. */
export function filter(changes) {
  const query = Object.fromEntries(Object.entries({ ...state.query, ...changes }).filter(([, value]) => value));
  change({ query });
  history.replaceState(history.state, "", `#/${state.path}?${new URLSearchParams(query)}`.replace(/\?$/, ""));
}

export const setFold = (name, isOpen) => change({ folds: { ...state.folds, [name]: isOpen } });

export const keepDraft = (form, draft) => keepAll({ ...state.drafts, [form]: draft });

export function forget(form) {
  delete state.results[form];
  keepDraft(form, undefined);
}

function keepAll(drafts) {
  change({ drafts });
  sessionStorage.setItem("drafts", JSON.stringify(drafts));
}

/**
 * Carries out a form's action, once at a time, and returns whether it worked.
 * What was typed stays if it fails, or if more was typed meanwhile.
 */
export async function act(form, action) {
  if (state.sending.has(form)) return false;
  const sent = JSON.stringify(state.drafts[form]);
  delete state.results[form];
  change({ sending: state.sending.add(form) });
  const result = await action().then((done) => ({ done }), (error) => ({ problem: error.message }));
  if (!result.problem && JSON.stringify(state.drafts[form]) === sent) forget(form);
  change({ results: { ...state.results, [form]: result } });
  const refreshed = refresh();
  if (!result.problem) await refreshed; // so that a second click cannot come before the result
  state.sending.delete(form);
  screen.draw();
  return !result.problem;
}
