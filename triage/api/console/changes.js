// The approval card, and the card of a change that has been decided.

import { amendment, isBeingAmended } from "./amendment.js";
import { post } from "./connection.js";
import { h } from "./dom.js";
import { action, check, field, form } from "./forms.js";
import { badge, facts, fold, mayAct, mayDecide, prose, section, sessionLink } from "./parts.js";
import { go } from "./state.js";

const pathOf = (change, report) => `sessions/${report.session_id}/remediations/${change.id}`;

function drawCard(rows) {
  function drawLine({ text, tone, exact, remark }) {
    if (!exact) return h(`div.${tone}`, prose(text));
    return h(`div.${tone}.exact`, text.slice(0, text.length - remark.length), remark && drawRemark(remark));
  }
  const drawLines = (lines) => h(lines.every((line) => line.exact) ? "div.code" : "div", lines.map(drawLine));
  return facts(rows.map(({ label, lines }) => [label, drawLines(lines)]));
}

/** What a check must print stands between the outermost backticks, and is as exact as the check. */
function drawRemark(remark) {
  const [before, ...pieces] = remark.split("`");
  const after = pieces.pop();
  return h("span.remark", before, pieces.length > 0 && h("code", pieces.join("`")), after);
}

// The title of a requested command or an own change is the command itself.
const titleOf = (change) => (change.only_looks || change.written_by ? change.title : prose(change.title));

export function approvalCard(change, report) {
  return section(change.simulated ? "Waiting for approval: it will only be simulated" : "Waiting for approval",
    h("article.card.approval", { key: change.digest },
      h("h3", titleOf(change)),
      drawCard(change.card),
      change.amends &&
        h("p.warning", `${change.written_by} amended this change, so it differs from the one that waited before.`),
      change.why_not_approve && h("p.barred", prose(change.why_not_approve)),
      mayDecide() && decisionForm(change, report),
      change.can_amend && amendment(change, pathOf(change, report)),
      change.can_withdraw && withdrawal(change, report),
    ),
  );
}

/** The two confirmations are kept in no draft, so that each is given for the card on the screen. */
function decisionForm(change, report) {
  const mayApprove = !change.why_not_approve && !isBeingAmended(change); // it would run without what was typed
  const send = ({ reason }, { elements }, button) => post(`${pathOf(change, report)}/decision`, {
    decision: button.value,
    digest: change.digest,
    reason,
    accept_no_rollback: elements.accept_no_rollback?.checked,
    confirm_host: elements.confirm_host?.value,
  });
  // Enter in a field decides nothing.
  const onkeydown = (event) => event.key !== "Enter" || event.target.tagName !== "INPUT";
  return form("form.decision", { name: `decide ${change.id}`, send, onkeydown, makesNews: true }, (fields) => [
    mayApprove && change.needs_confirmation && [
      h("p", prose(change.risk)),
      check("I accept this, and that no automatic rollback takes it back.", {
        name: "accept_no_rollback",
        required: true,
      }),
    ],
    mayApprove && change.destructive &&
      field(`This is destructive. Type the host's name, ${report.target}`,
        h("input", { name: "confirm_host", required: true, autocapitalize: "none", autocomplete: "off" }),
      ),
    isBeingAmended(change) && h("p.warning", "Save your amendment or discard it, and then approve."),
    h("div.buttons",
      fields.text("Reason (optional)", "reason"),
      h("button", { name: "decision", value: "reject", formnovalidate: true }, "Reject"),
      mayApprove && h("button.primary", { name: "decision", value: "approve" }, `Approve on ${report.target}`),
    ),
  ]);
}

function withdrawal(change, report) {
  const send = () => post(`${pathOf(change, report)}/withdrawal`);
  return action("Withdraw", { name: `withdraw ${change.id}`, send, makesNews: true });
}

export function changeCard(change, report) {
  const hasRun = change.only_looks && ["verified", "failed"].includes(change.status);
  const standing = hasRun ? "ran" : change.status;
  const isAdvice = change.status === "advised";
  const isUnmarkedDryRun = change.simulated && standing !== "simulated";
  const steps = change.simulated ? "Steps, which a dry run only simulates" : "Steps and protection";
  return h(`article.card.edged.${standing}`, { key: change.id },
    h("h3", badge(standing), " ", isUnmarkedDryRun && [badge("dry_run"), " "], titleOf(change)),
    h("p", prose(change.detail)),
    isAdvice && !change.by_hand &&
      h("p", "This session only looks, so nothing was changed. ", mayAct() && prose(change.why_not_fix)),
    fold(`card ${change.id}`, steps, drawCard(change.card), { isOpen: isAdvice, isPrinted: true }),
    mayAct() && change.can_undo && change.why_not_undo && h("p.quiet", prose(change.why_not_undo)),
    h("div.footer",
      h("span.quiet", change.id, change.decided_by && ` · decided by ${change.decided_by}`),
      change.taken_up_in && sessionLink(change.taken_up_in, "Taken up in another session"),
      change.can_withdraw && withdrawal(change, report),
      change.can_fix && takingUp(change, report),
      change.can_undo && !change.why_not_undo && undoing(change, report),
    ),
  );
}

function takingUp(change, report) {
  const send = async () => void go(`sessions/${(await post(`${pathOf(change, report)}/fix`)).session_id}`);
  const options = { name: `fix ${change.id}`, send };
  if (change.status === "advised") return action("Take up this fix", options, "button.primary");
  return action("Propose it again", options);
}

function undoing(change, report) {
  const send = () => post(`${pathOf(change, report)}/rollback`, {}, { reachesHost: true });
  return action("Undo", { name: `undo ${change.id}`, send, makesNews: true });
}
