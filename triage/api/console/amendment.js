// The form in which a person rewrites a change that waits. The result is a new change, with a card of its own.

import { post } from "./connection.js";
import { h } from "./dom.js";
import { discard, form, hasDraft } from "./forms.js";
import { fold } from "./parts.js";

const asEntries = (commands) => commands.map((command) => ({ command }));
const filled = (entries) => entries.filter((entry) => entry.path || entry.command?.trim());
const asCommands = (entries) => filled(entries).map(({ command }) => command);

const formOf = (change) => `amend ${change.id}`;

export const isBeingAmended = (change) => change.can_amend && hasDraft(formOf(change));

export function amendment(change, path) {
  const name = formOf(change);
  const initial = structuredClone({
    steps: change.steps,
    verify: change.verify,
    before: asEntries(change.before_restore_commands),
    after: asEntries(change.rollback_commands),
  });
  const send = ({ steps, verify, before, after }) => post(`${path}/amendment`, {
    digest: change.digest,
    steps: filled(steps),
    verify: filled(verify),
    before_restore_commands: asCommands(before),
    rollback_commands: asCommands(after),
  }, { reachesHost: true });
  return h("div.tool", fold(name, "Amend this change",
    form("form.amendment", { name, send, initial, makesNews: true }, (fields) => [
      list(fields, "steps", "Step", { kind: "command" }, stepFields),
      list(fields, "verify", "Check", {}, checkFields),
      fields.values.before.length > 0 && list(fields, "before", "Command before a restore", {}, commandField),
      list(fields, "after", "Rollback command", {}, commandField),
      h("p.quiet", "Nothing runs until the result has been approved."),
      h("div.buttons",
        h("button", "Save the amendment"),
        hasDraft(name) && h("button", { type: "button", onclick: () => discard(name) }, "Discard it"),
      ),
    ]),
    { isOpen: hasDraft(name) },
  ));
}

function list(fields, name, noun, blank, drawEntry) {
  const entries = fields.values[name];
  const button = (words, changed, label) =>
    h("button.plain", { type: "button", "aria-label": label, onclick: () => fields.set(name, changed) }, words);
  return h("div.entries",
    entries.map((entry, index) => h("div.entry",
      h("div", drawEntry(fields, `${noun} ${index + 1}`, entry)),
      button("Remove", entries.filter((other) => other !== entry), `Remove ${noun.toLowerCase()} ${index + 1}`),
    )),
    button(`Add a ${noun.toLowerCase()}`, [...entries, { ...blank, command: "" }]),
  );
}

function exactField(fields, label, holder, name) {
  const rows = Math.min(12, (holder[name] ?? "").split("\n").length);
  const asTyped = { spellcheck: "false", autocapitalize: "none", autocorrect: "off" };
  return fields.text(label, name, { tag: "textarea.exact", holder, rows, ...asTyped });
}

const commandField = (fields, label, entry) => exactField(fields, label, entry, "command");

function stepFields(fields, label, step) {
  if (step.kind === "command") return commandField(fields, label, step);
  if (step.draft) return h("p", `${label} replaces all of `, h("code", step.path), ".");
  return [
    exactField(fields, `${label}: the file`, step, "path"),
    exactField(fields, `${label}: text that occurs once`, step, "old"),
    exactField(fields, `${label}: what replaces it`, step, "new"),
  ];
}

function checkFields(fields, label, check) {
  const isANumber = !["contains", "line", undefined].includes(check.compare);
  const requirement = isANumber ? `must print a number ${check.compare}` : "must print";
  return [commandField(fields, label, check), exactField(fields, `${label} ${requirement}`, check, "expect")];
}
