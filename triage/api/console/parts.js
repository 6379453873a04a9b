// The small pieces from which every page is made.

import { h } from "./dom.js";
import { cameFrom, filter, setFold, state } from "./state.js";

export const LEVELS = ["emergency", "urgent", "routine", "self_care"];
const WORDS = { self_care: "nothing to do", awaiting_approval: "needs approval", awaiting_answer: "needs an answer" };
const MARKED = /```\w{0,12}\n([^`]+?)\n```|`([^`\n]+)`|(?<!\S)\*\*(\w[^*\n]*)\*\*/g;
const LONGEST_UNFOLDED = { letters: 200, lines: 3 };
const SPANS = [["day", 86400], ["hour", 3600], ["minute", 60]];

export const inWords = (standing) => WORDS[standing] ?? standing.replaceAll("_", " ");
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const mayAct = () => state.me.role !== "viewer";
export const mayDecide = () => state.me.role === "approver";
export const isWaiting = (session) => session.status.startsWith("awaiting");

export const badge = (standing) => standing && h(`span.badge.${standing}`, inWords(standing));
export const section = (title, ...children) => h("section", h("h2", title), children);
export const hostPath = (name) => `hosts/${encodeURIComponent(name)}`;
export const sessionLink = (id, ...content) => h("a", { href: `#/sessions/${id}` }, content);

export const facts = (pairs) =>
  h("dl", pairs.map(([name, value]) => value && [
    h("dt", name),
    h("dd", typeof value === "string" ? prose(value) : value),
  ]));

/** Sentences, in which backticks mark code. Never for a command or its output, where every sign counts. */
export function prose(text) {
  const pieces = [];
  let end = 0;
  for (const { 0: whole, 1: block, 2: code, 3: bold, index } of text.matchAll(MARKED)) {
    pieces.push(text.slice(end, index), bold ? h("strong", bold) : h("code", block ?? code));
    end = index + whole.length;
  }
  return [...pieces, text.slice(end)];
}

/** `content` may be a function, which is called only while the fold is open. */
export function fold(name, summary, content, { isOpen = false, isPrinted = false } = {}) {
  const open = (state.folds[name] ?? isOpen) || (state.isPrinting && isPrinted);
  const ontoggle = ({ target }) => target.open === open || setFold(name, target.open);
  const shown = typeof content === "function" ? open && content() : content;
  return h("details", { key: name, open, ontoggle }, h("summary", summary), shown);
}

/** Text of any length, of which only the start shows until it is opened. */
export function longText(name, text) {
  const start = text.split("\n", LONGEST_UNFOLDED.lines).join("\n").slice(0, LONGEST_UNFOLDED.letters);
  if (start === text) return h("p", prose(text));
  const summary = [h("span.start", prose(start), "… "), h("span.more", "Show all"), h("span.less", "Show less")];
  return h("div.long", fold(name, summary, () => h("p", prose(text)), { isPrinted: true }));
}

export const when = (moment) => new Date(moment).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function ago(moment) {
  const seconds = (Date.now() - new Date(moment)) / 1000;
  const [unit, length] = SPANS.find(([, length]) => seconds >= length) ?? [];
  const words = unit ? `${counted(Math.floor(seconds / length), unit)} ago` : "just now";
  return h("time", { datetime: moment, title: when(moment) }, words);
}

/** The first rows of a list, and a button for more. How many show is kept in the address, under `name`. */
export function rows(name, items, drawRow, step) {
  const shown = Number(state.query[name]) || step;
  const hidden = items.length - shown;
  const onclick = () => filter({ [name]: shown + Math.max(step, 50) });
  return [
    h("ul.card.rows", items.slice(0, shown).map(drawRow)),
    hidden > 0 && h("button.more", { type: "button", onclick }, `Show more (${hidden.toLocaleString("en")} left)`),
  ];
}

/** The way to the page before, which is then as it was left. */
export function backLink() {
  const from = cameFrom();
  function onclick(event) {
    if (!from || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    history.back();
  }
  return h("a.back", { href: `#/${from?.path ?? ""}`, onclick }, from ? "Back" : "Hosts");
}
