// What changed on a host, against the errors that it logged.

import { errorsAgainstChanges } from "./charts.js";
import { post } from "./connection.js";
import { h } from "./dom.js";
import { form } from "./forms.js";
import { ago, capitalised, counted, facts, fold, hostPath, mayAct, prose, section, sessionLink, when } from "./parts.js";
import { authorizationField } from "./start.js";

const MOST_UNFOLDED = 8;
const PERIODS = [["6h", "6 hours"], ["1d", "A day"], ["7d", "A week"], ["30d", "A month"]];

export function activitySection({ name, activity, capability }) {
  const send = async (typed) => void (await post(`${hostPath(name)}/activity`, typed, { reachesHost: true }));
  const reading = capability && mayAct() && fold("activity", "Read it now",
    form("form", { name: "activity", send, initial: { since: "1d" } }, (fields) => [
      fields.choice("How far back", "since", PERIODS),
      authorizationField(fields, "Your reason to read it"),
      h("button", "Read changes and errors"),
    ]),
  );
  const content = activity ? drawChanges(activity) : h("p.quiet", "That has not been read yet.");
  return section("What changed", h("div.card", content, reading));
}

function drawChanges(activity) {
  const changes = [...activity.changes].reverse();
  const gaps = activity.not_checked;
  const [latest, earlier] = [changes.slice(0, MOST_UNFOLDED), changes.slice(MOST_UNFOLDED)];
  const describe = ({ kind, what }) => [kind !== "triage" && h("span.quiet", `${kind} · `), prose(what)];
  const list = (some) => facts(some.map((change) => [when(change.at), describe(change)]));
  const reading = sessionLink(activity.session_id, "read ", ago(activity.read_at));
  return [
    h("h3", "Errors against changes"),
    errorsAgainstChanges(activity),
    h("div.moments",
      changes.length ? list(latest) : h("p", "No change was seen in this time."),
      earlier.length > 0 && fold("earlier", counted(earlier.length, "earlier change"), () => list(earlier)),
    ),
    h("p.quiet", `It goes back to ${when(activity.since)}, and was `, reading, "."),
    gaps.length > 0 && fold("unread", `${counted(gaps.length, "source")} could not be read in full`,
      gaps.map(({ check, reason }) => h("p.quiet", `${capitalised(check)}: `, prose(reason))),
    ),
  ];
}
