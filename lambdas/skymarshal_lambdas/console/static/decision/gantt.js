// The aircraft chart. Each tail has two lanes: a thin one for before, and under it the option.

import { fill, h, switcher } from "../dom.js";
import { count, inputTimeIn, timeIn } from "../format.js";
import { optionName } from "./options.js";
import { flightsUnder, rotations, whatChanges } from "./rotations.js";

const HOUR = 3_600_000;
const LEAST_HOUR_PX = 76; // a flight of 50 minutes still shows its number and route
const SEARCH_FROM_ROWS = 8;
const OUTAGES = {
  delay: "Held",
  aircraft_out: "Out of service",
  check: "Maintenance",
  closed: "closed",
  restricted: "restricted",
  crew_out: "out",
};
const LEGEND = {
  delayed: "+ Delayed",
  swapped: "⇄ Moved here",
  left: "Moved away",
  added: "Added",
  cancelled: "✕ Cancelled",
  outage: "Outage",
  same: "Unchanged",
};

/** `steer` is called with a flight that the user picks. Without it the chart is only to be read. */
export function gantt(decision, evidence, steer) {
  const [title, baselines, chart] = [
    h("h2"),
    h("div"),
    h("div.gantt", { tabindex: 0, role: "group", "aria-label": "Aircraft chart" }),
  ];
  const search = h("input", {
    type: "search",
    placeholder: "Find a tail or flight",
    "aria-label": "Find a tail or flight",
    oninput: () => draw(),
  });
  const legend = Object.entries(LEGEND).map(([kind, label]) => h(`span.key.${kind}`, label));
  const hint = h(
    "span.muted",
    `Times at ${evidence.airport}; planned at ${timeIn(evidence.now, evidence.timezones[evidence.airport])}.`,
    steer && " Pick a flight to lock, retime or cancel it.",
  );
  const element = h(
    "section.card",
    h("div.heading", title, search, baselines),
    chart,
    h("div.legend", legend, hint),
    orders(evidence),
  );
  let against = "plan";
  let option;

  function draw() {
    const before = flightsUnder(against === "plan" ? [] : decision.baseline.changes, evidence);
    const after = flightsUnder(option.changes, evidence);
    const rows = rotations(before, after, evidence);
    fill(title, `${optionName(option)}: ${count(rows.length, "aircraft", "aircraft")} affected`);
    fill(
      baselines,
      switcher(
        "Compare with",
        [
          ["plan", "Against the plan"],
          ["nothing", "Against doing nothing"],
        ],
        against,
        compareWith,
      ),
    );
    search.hidden = rows.length < SEARCH_FROM_ROWS && !search.value;
    const wanted = search.value.trim().toUpperCase();
    const named = (row) => [row.tail ?? "", ...[...row.before, ...row.after].map((flight) => flight.flight)];
    const shown = rows.filter((row) => named(row).some((name) => name.toUpperCase().includes(wanted)));
    if (!shown.length)
      return fill(chart, h("p.empty", rows.length ? "No affected tail or flight matches." : "No flight changes."));

    const scale = scaleFor(
      [...after.values(), ...before.values()].filter((flight) => after.get(flight.id)?.changed || flight.changed),
      evidence,
    );
    const lanes = [against === "plan" ? "Plan" : "Nothing", option.id === "baseline" ? "Nothing" : optionName(option)];
    const context = { scale, evidence, after, steer, lanes };
    const style = { minWidth: `calc(var(--tails) + ${scale.hours * LEAST_HOUR_PX}px)` };
    return fill(
      chart,
      h(
        "div.sheet",
        { style, onpointerover: pair, onfocusin: pair },
        axis(context),
        backdrop(context),
        shown.map((row) => tailRow(row, context)),
      ),
    );
  }

  function compareWith(chosen) {
    against = chosen;
    draw();
  }

  /** Light up a flight in both of the places where it is drawn. */
  function pair(event) {
    const id = event.target.closest("[data-flight]")?.dataset.flight;
    for (const bar of chart.querySelectorAll(".paired")) bar.classList.remove("paired");
    if (id) for (const bar of chart.querySelectorAll(`[data-flight="${CSS.escape(id)}"]`)) bar.classList.add("paired");
  }

  function show(chosen) {
    option = chosen;
    draw();
  }

  return { element, show };
}

function orders({ directives, flights, timezones }) {
  const words = directives.map(({ flight: id, action, departure }) => {
    const { flight, origin } = flights.find((each) => each.id === id) ?? { flight: id };
    return `${flight} ${{ lock: "is locked", cancel: "is cancelled" }[action] ?? `leaves at ${timeIn(departure, timezones[origin])}`}`;
  });
  return words.length > 0 && h("p", h("strong", "Standing orders: "), `${words.join("; ")}.`);
}

/** From shortly before the first change to shortly after the last, on the hours of the struck airport. */
function scaleFor(changed, evidence) {
  const zone = evidence.timezones[evidence.airport];
  const spans = changed.length
    ? changed
    : [{ start: Date.parse(evidence.now), end: Date.parse(evidence.now) + 8 * HOUR }];
  const earliest = Math.min(...spans.map((span) => span.start)) - HOUR / 2;
  const start = earliest - Number(inputTimeIn(earliest, zone).slice(-2)) * 60_000;
  const hours = Math.max(6, Math.ceil((Math.max(...spans.map((span) => span.end)) - start) / HOUR + 0.25));
  const at = (moment) => Math.min(100, Math.max(0, (100 * (new Date(moment) - start)) / (hours * HOUR)));
  const place = (from, to) => at(to) > at(from) && { left: `${at(from)}%`, width: `${at(to) - at(from)}%` };
  return { zone, start, hours, place };
}

const hoursOf = ({ start, hours }) => Array.from({ length: hours }, (_, hour) => start + hour * HOUR);

function span(selector, place, attributes, ...children) {
  return place && h(selector, { style: place, ...attributes }, children);
}

function axis({ scale, evidence }) {
  const { zone, place } = scale;
  const ticks = hoursOf(scale).map((hour) => span("span.tick", place(hour, hour + HOUR), {}, timeIn(hour, zone)));
  const wide = evidence.outages
    .filter((outage) => !outage.tail)
    .map((outage) => {
      const label = `${outage.airport ?? outage.crew} ${OUTAGES[outage.kind]} ${timeIn(outage.start, zone)}–${timeIn(outage.end, zone)}`;
      const flag = span("span.flag", place(outage.start, outage.end), { title: label }, label);
      return flag && h("div.lane", flag);
    });
  return h("div.row.axis", h("div.tail"), h("div.lanes", h("div.lane", ticks), wide));
}

function backdrop({ scale, evidence }) {
  const lines = hoursOf(scale).map((hour) => span("span.hour", scale.place(hour, hour + HOUR), {}));
  const closures = evidence.outages
    .filter((outage) => outage.airport)
    .map((outage) => span("span.closure", scale.place(outage.start, outage.end), {}));
  return h(
    "div.backdrop",
    { "aria-hidden": "true" },
    lines,
    closures,
    span("span.past", scale.place(scale.start, evidence.now), {}),
  );
}

function tailRow(row, context) {
  const { scale, evidence, lanes } = context;
  const outages = evidence.outages
    .filter((outage) => row.tail && outage.tail === row.tail)
    .map((outage) => {
      const label = `${OUTAGES[outage.kind]} until ${timeIn(outage.end, scale.zone)}`;
      return span(
        "span.bar.outage",
        scale.place(outage.start, outage.end),
        { title: label, class: outage.kind === "check" && "check" },
        line(h("b", label)),
      );
    });
  return h(
    "div.row",
    h("div.tail", h("strong", row.tail ?? "No tail"), h("small", lanes[0]), h("small", lanes[1])),
    h(
      "div.lanes",
      apart(row.before).map((lane) =>
        h(
          "div.lane.before",
          lane.map((flight) => barBefore(flight, context)),
        ),
      ),
      apart(row.after).map((lane, index) =>
        h(
          "div.lane.after",
          index === 0 && outages,
          lane.map((flight) => barAfter(flight, context)),
        ),
      ),
    ),
  );
}

/** Real schedules have flights that overlap on one tail. Those get a further lane, so that none hides another. */
function apart(flights) {
  const lanes = [[]];
  for (const flight of flights.toSorted((a, b) => a.start - b.start)) {
    const free = lanes.find((lane) => !lane.length || lane.at(-1).end <= flight.start);
    if (free) free.push(flight);
    else lanes.push([flight]);
  }
  return lanes;
}

function describe(flight, fate, zone) {
  return `${flight.flight} ${flight.origin}-${flight.destination} ${timeIn(flight.start, zone)}–${timeIn(flight.end, zone)}. ${whatChanges(fate)}`;
}

/** Words of which those that do not fit are left out whole: half a tail number would read as another tail. */
const line = (...words) =>
  h(
    "span.line",
    words.filter(Boolean).map((word) => h("span", word)),
  );

function barBefore(flight, context) {
  const fate = context.after.get(flight.id) ?? flight;
  const kind = fate.cancelled ? "cancelled" : fate.tail !== flight.tail ? "left" : "same";
  const label = line(
    fate.cancelled ? `✕ ${flight.flight}` : flight.flight,
    kind === "left" && `→ ${fate.tail ?? "no tail"}`,
  );
  return bar(flight, fate, context, { class: kind, tabindex: fate.cancelled ? 0 : -1 }, label);
}

function barAfter(flight, context) {
  const locked = context.evidence.directives.some((order) => order.flight === flight.id && order.action !== "cancel");
  const kinds = [
    flight.added && "added",
    flight.swapped && "swapped",
    flight.delay > 0 && "delayed",
    locked && "locked",
  ];
  const late = flight.delay > 0 && `+${Math.floor(flight.delay / 60)}:${String(flight.delay % 60).padStart(2, "0")}`;
  const route = `${flight.origin}-${flight.destination}`;
  const lines = [
    line(h("b", flight.flight), flight.swapped && "⇄", locked && "locked"),
    line(late && h("b.late", late), route),
  ];
  return bar(
    flight,
    flight,
    context,
    { class: kinds.some(Boolean) ? kinds : "same", tabindex: flight.changed ? 0 : -1 },
    lines,
  );
}

function bar(flight, fate, { scale, steer }, attributes, label) {
  const title = describe(flight, fate, scale.zone);
  const common = { ...attributes, title, "aria-label": title, "data-flight": flight.id };
  const place = scale.place(flight.start, flight.end);
  if (!steer || fate.departed || fate.added)
    return span("span.bar", place, { ...common, role: "img", tabindex: null }, label);
  return span("button.bar", place, { ...common, type: "button", onclick: () => steer(fate) }, label);
}
