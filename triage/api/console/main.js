// The frame around every page, and which page an address names.

import { h, patch, visible } from "./dom.js";
import { withLeftovers } from "./forms.js";
import { homePage } from "./home.js";
import { hostPage } from "./host.js";
import { capitalised, prose } from "./parts.js";
import { sessionPage } from "./session.js";
import { sessionsPage } from "./sessions.js";
import { signInForm } from "./sign-in.js";
import { begin, signOut, state } from "./state.js";

const main = document.querySelector("main");

function pageFor(path) {
  const [, kind, subject] = path.match(/^(hosts|sessions)\/([\w%.:@~!*'()-]+)$/) ?? [];
  if (subject) return [kind === "hosts" ? hostPage : sessionPage, subject];
  return [path === "sessions" ? sessionsPage : homePage];
}

function draw() {
  const { page, data } = state;
  const focused = document.activeElement;
  document.title = data ? `${visible(page.title(data))} · Triage` : "Triage";
  patch(document.querySelector("header"), drawBar());
  patch(main, [drawTrouble(), h("div", { key: state.path }, drawPage())]);
  const successor = focused.isConnected ? focused : focused.id && document.getElementById(focused.id);
  if (document.activeElement !== focused) (successor || main).focus({ preventScroll: true });
}

function drawPage() {
  if (!state.page) return signInForm();
  if (state.data) return drawData();
  if (state.trouble) return [h("h1", "This page cannot be shown"), h("p", h("a", { href: "#/" }, "Hosts"))];
  return h("h1", "Loading…");
}

/** A page that cannot be drawn, as after an upgrade of the service, must not stay on the screen as it was. */
function drawData() {
  try {
    return withLeftovers(() => state.page.draw(state.data));
  } catch (error) {
    reportError(error);
    const problem = "This page cannot be shown. The service may have been upgraded, so reload it.";
    return h("p.trouble", { role: "alert" }, problem);
  }
}

function drawTrouble() {
  const { trouble, data } = state;
  const isFinal = trouble?.status >= 400 && trouble.status < 500 && trouble.status !== 429;
  const outlook = isFinal ? "" : data ? " This page may be out of date. Trying again…" : " Trying again…";
  return trouble && h("p.trouble", { role: "alert" }, prose(trouble.message), outlook);
}

function drawBar() {
  const otherTheme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  function switchTheme() {
    localStorage.setItem("theme", (document.documentElement.dataset.theme = otherTheme));
    draw();
  }
  const link = (page, path, words) =>
    h("a", { href: `#/${path}`, "aria-current": state.page === page && "page" }, words);
  return [
    h("a.brand", { href: "#/", "aria-label": "Triage" },
      h("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 }),
      h("span.wide", "Triage"),
    ),
    h("nav", state.page && [link(homePage, "", "Hosts"), link(sessionsPage, "sessions", "Sessions")]),
    state.me && h("span.who.wide", `${state.me.name} · ${state.me.role}`),
    h("button.plain", { type: "button", onclick: switchTheme, "aria-label": `${capitalised(otherTheme)} theme` },
      "Theme",
    ),
    state.page && h("button.plain", { type: "button", onclick: signOut }, "Sign out"),
  ];
}

const position = () => ({ top: scrollY, link: document.activeElement.closest("main a")?.getAttribute("href") });

function goTo({ top = 0, link } = {}) {
  const target = link ? main.querySelector(`a[href="${CSS.escape(link)}"]`) : main.querySelector("[autofocus]");
  (target ?? main).focus({ preventScroll: true });
  scrollTo(0, top);
}

/** The heading stays in view too, unless it would take up much of the screen. */
function scrollToNews() {
  const top = main.querySelector(".news")?.offsetTop ?? 0;
  scrollTo(0, top > innerHeight / 3 ? top : 0);
}

begin({ draw, position, goTo, scrollToNews }, pageFor);
