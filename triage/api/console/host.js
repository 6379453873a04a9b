// One host: its open findings, what changed, the changes that can be undone, and its history.

import { activitySection } from "./activity.js";
import { outcomesOverTime } from "./charts.js";
import { get, post } from "./connection.js";
import { h } from "./dom.js";
import { findingCard, gapsSection, machineSection } from "./findings.js";
import { action } from "./forms.js";
import { standingOf } from "./home.js";
import { ago, backLink, badge, isWaiting, mayAct, prose, rows, section, sessionLink, when } from "./parts.js";
import { sessionRow, waitingSection } from "./sessions.js";
import { startButton, startForm } from "./start.js";
import { go } from "./state.js";

export const hostPage = {
  seconds: 2,
  title: (host) => host.name,
  load: ({ subject }) => get(`hosts/${subject}`),

  draw(host) {
    const start = host.session_id ? "Look again" : "Look at it";
    const past = host.history.filter((session) => !isWaiting(session));
    const looks = host.history.filter((session) => session.is_a_look && session.outcome);
    return [
      backLink(),
      h("div.line.spread", h("h1", host.name), host.capability && startButton(start)),
      drawState(host),
      h("div.columns",
        h("aside.first", host.capability && startForm(start, [host]), machineSection(host.overview)),
        h("div",
          waitingSection(host.history.filter(isWaiting)),
          drawFindings(host),
          activitySection(host),
          drawUndoable(host.undoable),
          past.length > 0 && section("History",
            looks.length > 1 && h("div.card", h("h3", "Outcomes over time"), outcomesOverTime(looks)),
            rows("history", past, (session) => sessionRow(session, when(session.started_at)), 5),
          ),
          gapsSection(host.not_checked, [], host.session_id),
        ),
      ),
    ];
  },
};

function drawState(host) {
  const standing = standingOf(host);
  return [
    h("p.verdict", badge(standing), " ", standing === host.outcome && prose(host.headline)),
    host.unreachable && h("p.problem", "The last attempt to reach it failed. ", prose(host.unreachable)),
    h("p.quiet",
      host.session_id && ["As of ", sessionLink(host.session_id, "the last look"), ", ", ago(host.looked_at), ". "],
      host.groups.length > 0 && `Groups: ${host.groups.join(", ")}.`,
    ),
  ];
}

function drawFindings({ findings, news, session_id }) {
  const isNew = (finding) => news.some(({ what, key }) => what === "new" && key === finding.key);
  const gone = news.filter(({ what }) => what === "gone");
  return session_id && section(`Open findings (${findings.length})`,
    findings.map((finding) => findingCard(finding, finding.session_id, { isNew: isNew(finding), isLinked: true })),
    findings.length + gone.length === 0 && h("p.card.quiet", "None."),
    gone.length > 0 &&
      h("div.card.edged.resolved", h("h3", "Gone since the look before"), gone.map(({ title }) => h("p", prose(title)))),
  );
}

function drawUndoable(changes) {
  return changes.length > 0 && section("Changes that can be undone", rows("undoable", changes, (change) => {
    async function send() {
      await post(`sessions/${change.session_id}/remediations/${change.id}/rollback`, {}, { reachesHost: true });
      go(`sessions/${change.session_id}`);
    }
    return h("li.line.spread", { key: change.id },
      h("div",
        badge(change.status), " ", sessionLink(change.session_id, prose(change.title)),
        h("div.quiet", ago(change.at), ` · approved by ${change.decided_by}`),
      ),
      mayAct() && action("Undo", { name: `undo ${change.id}`, send }),
    );
  }, 5));
}
