// Small charts. Places along the width are percentages, so that they fit any screen while text keeps its size.

import { h } from "./dom.js";
import { capitalised, counted, inWords, LEVELS, when } from "./parts.js";

const LANE = 26;
const TALLEST_BAR = 90;
const FEWEST_BARS = 15;

const time = (moment) => new Date(moment).getTime();
const percent = (share) => Math.max(0, Math.min(100, 100 * share));
const scale = (first, last) => (moment) => percent((time(moment) - time(first)) / (time(last) - time(first) || 1));
const tip = (moment, words) => h("title", `${when(moment)}: ${words}`);
const line = (selector, x1, y1, x2, y2, ...more) => h(selector, { x1: `${x1}%`, y1, x2: `${x2}%`, y2 }, more);
const axis = (first, last) => h("div.axis", h("span", when(first)), h("span", when(last)));

/** A bar for each of a host's last looks: the worse, the taller. */
export function recentOutcomes(levels) {
  if (levels.length < 2) return null;
  return h("svg.recent", { width: levels.length * 5, height: 14, "aria-hidden": "true" }, levels.map((level, index) => {
    const top = LEVELS.indexOf(level) * 3.5;
    return level && h(`rect.${level}`, { x: index * 5, y: top, width: 4, height: 14 - top, rx: 1 });
  }));
}

/** A lane for each level, a dot for each look, and a line that holds each outcome until the next. */
export function outcomesOverTime(sessions) {
  const looks = sessions.map(({ outcome, started_at, headline }) => ({ outcome, at: started_at, headline })).reverse();
  const [first, last] = [looks[0].at, looks.at(-1).at];
  const x = scale(first, last);
  const y = (level) => (LEVELS.indexOf(level) + 0.5) * LANE;
  const steps = looks.slice(1).map((look, index) => {
    const before = looks[index];
    return [
      line(`line.held.${before.outcome}`, x(before.at), y(before.outcome), x(look.at), y(before.outcome)),
      line("line.step", x(look.at), y(before.outcome), x(look.at), y(look.outcome)),
    ];
  });
  const course = `from ${inWords(looks[0].outcome)} to ${inWords(looks.at(-1).outcome)}`;
  const label = `The outcomes of ${counted(looks.length, "look")}, ${course}`;
  return h("div.chart",
    h("div.lanes", LEVELS.map((level) => h("span", capitalised(inWords(level))))),
    h("svg", { role: "img", "aria-label": label, height: LEVELS.length * LANE },
      LEVELS.map((level) => line("line.grid", 0, y(level), 100, y(level))),
      steps,
      looks.map(({ outcome, at, headline }) =>
        h(`circle.${outcome}`, { cx: `${x(at)}%`, cy: y(outcome), r: 4.5 }, tip(at, headline)),
      ),
    ),
    axis(first, last),
  );
}

/** Bars for the errors in the logs, and a pin for each change. Its time begins just before the first of them. */
export function errorsAgainstChanges({ since, until, errors, errors_whole_since, changes, bucket_seconds }) {
  const moments = [...changes, ...errors.filter(({ count }) => count > 0)].map(({ at }) => time(at));
  const latestStart = time(until) - FEWEST_BARS * bucket_seconds * 1000;
  const first = Math.max(time(since), moments.length && Math.min(latestStart, ...moments) - bucket_seconds * 1000);
  const x = scale(first, until);
  const most = Math.max(1, ...errors.map(({ count }) => count));
  const total = errors.reduce((sum, { count }) => sum + count, 0);
  const floor = TALLEST_BAR + 14;
  const bars = errors.map(({ at, count }) => {
    const height = Math.max(2, (TALLEST_BAR * count) / most);
    const width = 0.9 * (x(time(at) + bucket_seconds * 1000) - x(at));
    const place = { x: `${x(at)}%`, width: `${width}%`, y: floor - height, height };
    return count > 0 && h("rect.errors", place, tip(at, counted(count, "error")));
  });
  const pins = changes.map(({ at, what }) =>
    h("g.change", tip(at, what), line("line", x(at), 5, x(at), floor), h("circle", { cx: `${x(at)}%`, cy: 5, r: 4 })),
  );
  const unsure = x(errors_whole_since ?? until); // so that a log which was not read cannot pass for a quiet one
  const errorsInWords = errors.length ? counted(total, "error") : "errors were not read";
  return h("div.chart",
    h("div.range", h("span", most.toLocaleString("en")), h("span", "0")),
    h("svg", { role: "img", "aria-label": `${errorsInWords}, and ${counted(changes.length, "change")}`, height: floor },
      h("rect.unsure", { width: `${unsure}%`, y: floor - TALLEST_BAR, height: TALLEST_BAR }),
      line("line.grid", 0, floor - TALLEST_BAR, 100, floor - TALLEST_BAR),
      line("line.step", 0, floor, 100, floor),
      bars,
      pins,
    ),
    axis(first, until),
    h("div.legend",
      h("span.errors", errorsInWords),
      h("span.change", counted(changes.length, "change")),
      unsure > 0 && h("span.unsure", "logs not read in full"),
    ),
  );
}
