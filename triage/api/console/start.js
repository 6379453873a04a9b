// The form that starts a session.

import { post } from "./connection.js";
import { h } from "./dom.js";
import { form } from "./forms.js";
import { mayAct, section } from "./parts.js";
import { go } from "./state.js";

const BARRED = { checked: false, disabled: true };

export const authorizationField = (fields, label) =>
  fields.text(label, "authorization", { required: true, placeholder: "I am on call; ticket 4711" });

export function startForm(title, targets) {
  const allowsChanges = (name) => targets.find((target) => target.name === name)?.capability === "EXECUTE_RW";
  async function send({ writing, ...typed }) {
    const capability = writing && allowsChanges(typed.target) ? "EXECUTE_RW" : "EXECUTE_RO";
    go(`sessions/${(await post("sessions", { ...typed, capability })).session_id}`);
  }
  const initial = { target: targets[0].name, writing: true };
  return mayAct() && section(title, form("form.card.start", { name: "start", send, initial }, (fields) => [
    targets.length > 1 && fields.choice("Target", "target", targets.map(({ name }) => [name, name])),
    fields.text("Symptom (optional)", "symptom", { tag: "textarea", rows: 2, placeholder: "The shop gives 502" }),
    authorizationField(fields, "Authorization"),
    fields.tick("Propose fixes for approval", "writing", !allowsChanges(fields.values.target) && BARRED),
    fields.tick("Dry run: only simulate changes", "dry_run"),
    h("button.primary", "Start"),
  ]));
}

/** On a narrow screen the form stands at the end of the page, and this leads there. */
export function startButton(title) {
  const onclick = () => document.querySelector(".start select, .start textarea").focus();
  return mayAct() && h("button.narrow", { type: "button", onclick }, title);
}
