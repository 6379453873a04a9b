import { signIn } from "./connection.js";
import { h } from "./dom.js";
import { check, field, form } from "./forms.js";
import { arrive } from "./state.js";

/** Its fields are kept in no draft. */
export function signInForm() {
  async function send(_, { elements }) {
    await signIn(elements.token.value.trim(), elements.remember.checked);
    arrive();
  }
  return form("form.card.sign-in", { name: "sign-in", send }, () => [
    h("h1", "Sign in"),
    field("Token",
      h("input", { name: "token", type: "password", required: true, autofocus: true, autocomplete: "current-password" }),
    ),
    check("Stay signed in on this device", { name: "remember" }),
    h("button.primary", "Sign in"),
    h("p.quiet", "Whoever runs this service makes one with ", h("code", "triage token create"), "."),
  ]);
}
