// Lists of sessions, and the page that has them all.

import { get } from "./connection.js";
import { h } from "./dom.js";
import { field, select } from "./forms.js";
import { ago, badge, capitalised, inWords, isWaiting, LEVELS, prose, rows, section } from "./parts.js";
import { filter, refresh, state } from "./state.js";

const PAGE = 50;
const STATUSES = ["awaiting_approval", "awaiting_answer", "running", "completed", "stopped", "failed"];

const limitOf = (query) => Number(query.limit) || PAGE;

export const sessionsPage = {
  seconds: 2,
  title: () => "Sessions",

  load({ query }) {
    const { host = "", outcome = "", status = "" } = query;
    const pattern = host.trim() && `*${host.trim()}*`;
    return get(`sessions?${new URLSearchParams({ host: pattern, outcome, status, limit: limitOf(query) + 1 })}`);
  },

  draw(sessions) {
    const { host = "", outcome, status } = state.query;
    const limit = limitOf(state.query);
    const shown = sessions.slice(0, limit).map((session) => sessionRow(session));
    const oninput = ({ target }) => narrow({ host: target.value });
    const showOlder = () => narrow({ limit: limit + PAGE });
    const choices = (all) => [["", "Any"], ...all.map((value) => [value, capitalised(inWords(value))])];
    return [
      h("h1", "Sessions"),
      h("div.filters", { role: "search" },
        field("Host", h("input", { type: "search", value: host, oninput })),
        field("Outcome", select(choices(LEVELS), outcome, (value) => narrow({ outcome: value }))),
        field("Status", select(choices(STATUSES), status, (value) => narrow({ status: value }))),
      ),
      shown.length ? h("ul.card.rows", shown) : h("p.card.quiet", "There is no such session."),
      sessions.length > limit && h("button.more", { type: "button", onclick: showOlder }, "Show older sessions"),
    ];
  },
};

function narrow(changes) {
  filter({ limit: null, ...changes });
  refresh();
}

export const waitingSection = (sessions) =>
  sessions.length > 0 &&
  section(`Waiting for a person (${sessions.length})`, rows("waiting", sessions, (session) => sessionRow(session), 5));

/** A level stands only beside the finding that it is about, and so never beside a change that waits. */
export function sessionRow(session, name = session.target) {
  const hasEnded = !isWaiting(session) && session.status !== "running";
  const isWell = hasEnded && session.outcome === "self_care";
  const headline = isWell ? session.worst_finding || "Nothing found" : session.headline.split("\n")[0];
  const symptom = session.symptom && prose(`“${session.symptom}”`);
  const asked = session.own_change ? `Own change: ${session.own_change}` : symptom;
  const since = session.waiting_since ?? session.started_at;
  return h("li", { key: session.session_id }, h("a.session", { href: `#/sessions/${session.session_id}` },
    h("span.line",
      h("strong", name),
      session.status !== "completed" && badge(session.status),
      session.dry_run && badge("dry_run"),
      since && h("span.quiet", ago(since), ` · ${session.started_by}`),
    ),
    session.status !== "running" && h("span.headline",
      hasEnded && session.status !== "failed" && [badge(session.only_read ? "only_a_read" : session.outcome), " "],
      prose(headline),
    ),
    asked && h("span.headline.quiet", asked),
  ));
}
