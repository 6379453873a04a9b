// Findings, what was not checked, and the machine: the same on a session's page and on a host's.

import { post } from "./connection.js";
import { h } from "./dom.js";
import { form } from "./forms.js";
import { badge, facts, fold, mayDecide, prose, section, sessionLink } from "./parts.js";

const CATEGORIES = { hardware: "Hardware", software_fixable: "Software", needs_human: "Needs a person" };

// A read that asks a fixed query is shown by the query's name. The timeline has all of it.
export const abridged = (command) => command.replace(/^[^;&|]*\/\* triage ([\w.]+) \*\/.*/, "<query $1>");

function standingOf({ resolved, accepted, level }) {
  if (resolved) return "resolved";
  if (accepted) return accepted.dismissed ? "dismissed" : "accepted";
  return level;
}

export function findingCard(finding, sessionId, { isNew, isLinked, isRelayed, toldAbove = "" }) {
  const { key, title, advice, resolved, accepted } = finding;
  const standing = standingOf(finding);
  const name = `${sessionId} ${key}`; // each session counts a model's findings from 1
  const source = `${CATEGORIES[finding.category]} · ${key} · from the ${finding.source}`;
  return h(`article.card.edged.${standing}`, { key: name },
    h("h3", badge(standing), " ", isNew && [badge("new"), " "], prose(title)),
    h("p", prose(finding.explanation.replace(`${title}.`, "").trim())),
    finding.unseen && h("p.warning", finding.why_unseen),
    fold(name, "Evidence", drawEvidence(finding.evidence), { isOpen: !resolved && !isLinked, isPrinted: true }),
    !resolved && !toldAbove.includes(advice) && h("p", h("strong", "Advice: "), prose(advice)),
    finding.dispute && drawDispute(finding.dispute),
    dismissForm(finding, sessionId),
    accepted && drawAcceptance(accepted),
    ["urgent", "routine"].includes(standing) && finding.source === "rules" && !isRelayed && acceptForm(key, sessionId),
    h("p.quiet", source, isLinked && [" · ", sessionLink(sessionId, "its session")]),
  );
}

function drawEvidence(pieces) {
  const commands = [...new Set(pieces.map(({ command }) => command))];
  return h("div.code", commands.map((command) => [
    h("div.quiet", ["operator", "photo"].includes(command) ? `From the ${command}:` : `$ ${abridged(command)}`),
    pieces.map((piece) => piece.command === command && h("div", piece.quote)),
  ]));
}

const drawDispute = ({ reason, evidence }) =>
  [h("p", h("strong", "The model disputes this: "), prose(reason)), drawEvidence(evidence)];

/** For a finding that the model disputes, or that no later look could check. */
function dismissForm({ key, level, dispute, unseen, accepted, resolved }, sessionId) {
  const isInDoubt = dispute || (unseen && !key.startsWith("danger."));
  if (!isInDoubt || accepted || resolved || !mayDecide()) return null;
  const send = ({ reason }) => post(`sessions/${sessionId}/dismissals`, { key, reason });
  return form("form.decision", { name: `dismiss ${sessionId} ${key}`, send }, (fields) => [
    (level === "emergency" || !dispute) && fields.text("Your own reason", "reason", { required: true }),
    h("button", dispute ? "Agree, and dismiss the finding" : "Dismiss the finding"),
  ]);
}

const drawAcceptance = ({ dismissed, by, until, reason }) =>
  h("p", h("strong", dismissed ? "Dismissed" : "Accepted", ` by ${by}`, until && ` until ${until}`, ": "), reason);

function acceptForm(key, sessionId) {
  const send = ({ reason, until }) => post(`sessions/${sessionId}/acceptances`, { key, reason, until: until || null });
  return mayDecide() && h("div.tool", fold(`accept ${key}`, "Accept as known",
    form("form", { name: `accept ${key}`, send }, (fields) => [
      h("p.quiet", "It then stops counting on this host, unless it gets worse."),
      h("div.filters",
        fields.text("Why it can stay", "reason", { required: true }),
        fields.text("Until (optional)", "until", { type: "date" }),
      ),
      h("button", "Accept"),
    ]),
  ));
}

/** `sessionId` is where an acceptance is recorded, if one can be. */
export function gapsSection(unchecked, inapplicable, sessionId) {
  const isFirstOfItsKey = (gap) => unchecked.find(({ key }) => key === gap.key) === gap;
  const canBeAccepted = (gap) => gap.emergency && !gap.accepted && isFirstOfItsKey(gap);
  const list = (gaps) => facts(gaps.map((gap) => [gap.check, [
    prose(gap.reason),
    gap.accepted && drawAcceptance(gap.accepted),
    sessionId && canBeAccepted(gap) && acceptForm(gap.key, sessionId),
  ]]));
  return unchecked.length + inapplicable.length > 0 && section("Not checked", h("div.card",
    unchecked.length ? list(unchecked) : h("p", "Every check that applies was answered."),
    inapplicable.length > 0 && fold("inapplicable", `${inapplicable.length} not applicable`, list(inapplicable)),
  ));
}

export const machineSection = (overview) =>
  Object.keys(overview).length > 0 && section("The machine", h("div.card", facts(Object.entries(overview))));
