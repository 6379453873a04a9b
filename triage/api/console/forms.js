// Forms that are sent once at a time, say what went wrong, and never lose what was typed.

import { h } from "./dom.js";
import { prose } from "./parts.js";
import { act, forget, keepDraft, showNews, state } from "./state.js";

const drawn = new Set();
const idOf = (name) => `${state.path} ${name}`;

export const hasDraft = (name) => Boolean(state.drafts[idOf(name)]);
export const discard = (name) => forget(idOf(name));
const pathOf = (id) => id.split(" ")[0];

/**
 * `send(values, element, button)` may return a sentence to show. `draw(fields)` gives the content.
 * With `makesNews`, its result appears where the page has its news, which is then brought into view.
 */
export function form(selector, { name, send, initial = {}, makesNews = false, ...attributes }, draw) {
  const id = idOf(name);
  const fields = new Fields(id, state.drafts[id] ?? { values: initial, typed: {} });
  const { problem, done } = state.results[id] ?? {};
  drawn.add(id);
  async function onsubmit(event) {
    event.preventDefault();
    const worked = await act(id, () => send(fields.values, event.target, event.submitter));
    if (worked && makesNews && pathOf(id) === state.path) showNews();
  }
  return h(selector, { key: id, onsubmit, "aria-busy": state.sending.has(id) && "true", ...attributes },
    draw(fields),
    problem && h("p.problem", { role: "alert" }, prose(problem)),
    typeof done === "string" && h("p.done", { role: "status" }, done),
  );
}

/** A form that is one button. */
export const action = (label, options, selector = "button") => form("form.action", options, () => h(selector, label));

/** Fields whose values are kept in the form's draft. `holder` is the part of it to which one belongs. */
class Fields {
  constructor(id, draft) {
    Object.assign(this, { id, draft, values: draft.values });
  }

  set(name, value, holder = this.values) {
    holder[name] = value;
    keepDraft(this.id, this.draft);
  }

  text(label, name, { tag = "input", holder = this.values, ...attributes } = {}) {
    const oninput = ({ target }) => {
      this.draft.typed[label] = target.value;
      this.set(name, target.value, holder);
    };
    return field(label, h(tag, { name, value: holder[name] ?? "", oninput, ...attributes }));
  }

  choice(label, name, options) {
    return field(label, select(options, this.values[name], (value) => this.set(name, value), { name }));
  }

  tick(label, name, attributes = {}) {
    const onchange = ({ target }) => this.set(name, target.checked);
    return check(label, { name, checked: Boolean(this.values[name]), onchange, ...attributes });
  }
}

export const field = (label, control) => h("label.field", h("span", label), control);
export const check = (label, attributes) => h("label.check", h("input", { type: "checkbox", ...attributes }), label);

/** `options` are pairs of a value and its words. */
export const select = (options, chosen, onChoice, attributes = {}) =>
  h("select", { value: chosen ?? "", onchange: ({ target }) => onChoice(target.value), ...attributes },
    options.map(([value, words]) => h("option", { key: value, value }, words)),
  );

/** Draws a page, and above it the problems and unsent text of forms that are no longer there. */
export function withLeftovers(drawPage) {
  drawn.clear();
  const page = drawPage();
  const gone = Object.keys({ ...state.drafts, ...state.results }).filter((id) => !drawn.has(id));
  return [h("div.leftovers", gone.map(drawLeftover)), page];
}

function drawLeftover(id) {
  const isHere = pathOf(id) === state.path;
  const typed = Object.entries(state.drafts[id]?.typed ?? {}).filter(([, text]) => text.trim());
  const problem = state.results[id]?.problem;
  const wasOvertaken = typed.length > 0 && isHere && !state.sending.has(id);
  return (problem || wasOvertaken) && h("div.card.edged.failed", { key: id, role: "alert" },
    !isHere && h("p", "What you did on ", h("a", { href: `#/${pathOf(id)}` }, "another page"), " did not work."),
    h("p.problem", prose(problem ?? "This was settled while you were typing, so your text was not sent.")),
    typed.map(([label, text]) => h("p", h("span.quiet", `${label}: `), text)),
    h("button", { type: "button", onclick: () => forget(id) }, "Close"),
  );
}
