// One option in full: what would be done, what speaks for and against it, its cost, and each flight that changes.

import { badge, bullets, button, firstOf, h, section, unbroken } from "../dom.js";
import { count, money, number, titled } from "../format.js";
import { optionName } from "./options.js";
import { flightsUnder, whatChanges } from "./rotations.js";

export function planSections(option, evidence, steer) {
  return [
    h("div.columns.plan", steps(option), argumentsFor(option), costParts(option)),
    changedFlights(option, evidence, steer),
  ];
}

function steps(option) {
  const list = h("ol.steps");
  const rows = option.actions.map((action) =>
    h("li", badge(titled(action.kind), action.kind === "cancel" ? "bad" : "plain"), h("span", unbroken(action.text))),
  );
  const rest = firstOf(rows, 9, list);
  const more =
    option.more_actions > 0 &&
    h("p.muted", `The list of changed flights has ${count(option.more_actions, "later step")}.`);
  return section(
    `${optionName(option)}: what happens`,
    rows.length ? list : h("p.muted", "Nothing needs doing."),
    rest,
    more,
  );
}

function argumentsFor({ pros, cons }) {
  const side = (title, items) => [h("h2", title), bullets(items) || h("p.muted", "Nothing.")];
  return h("section.card", side("For", pros), side("Against", cons));
}

function costParts({ cost }) {
  const parts = Object.entries(cost.parts).sort(([, a], [, b]) => b - a);
  const rows = parts.map(([name, amount]) => h("div", h("dt", titled(name)), h("dd", number(amount))));
  return section(`Cost: ${money(cost.total, cost.currency)}`, h("dl.parts", rows));
}

function changedFlights(option, evidence, steer) {
  const after = flightsUnder(option.changes, evidence);
  const flights = option.changes.map((change) => after.get(change.id));
  const clock = (time, date) => time.slice(11, 16) + (time.slice(0, 10) > date ? "\u00a0+1" : ""); // it is local already
  const shift = (was, now) => (was && was !== now ? [h("s", was), " ", h("strong", now)] : now);
  const rows = flights.map((flight) => {
    const times = (name) => shift(flight.was && clock(flight.was[name], flight.date), clock(flight[name], flight.date));
    const order =
      steer &&
      !flight.departed &&
      !flight.added &&
      button("Lock…", () => steer(flight), { class: "link", "aria-label": `Lock, retime or cancel ${flight.flight}` });
    return h(
      "tr",
      h("th", { scope: "row" }, `${flight.flight} `, h("span.muted", `${flight.origin}-${flight.destination}`)),
      h(
        "td",
        flight.cancelled ? h("strong.worse", "Cancelled") : times("departure"),
        flight.added && [" ", badge("Added", "good")],
      ),
      h("td.wide", !flight.cancelled && times("arrival")),
      h("td", shift(flight.was?.tail, flight.tail ?? "–")),
      h(
        "td.wide",
        flight.cancelled ? `Was due out at ${clock(flight.was.departure, flight.date)}` : whatChanges(flight),
      ),
      h("td", order),
    );
  });
  const body = h("tbody");
  const rest = firstOf(rows, 8, body);
  const head = h(
    "tr",
    h("th", "Flight"),
    h("th", "Departs (local)"),
    h("th.wide", "Arrives (local)"),
    h("th", "Tail"),
    h("th.wide", "Change"),
    h("td"),
  );
  return (
    flights.length > 0 &&
    section(
      `${optionName(option)}: ${count(flights.length, "changed flight")}`,
      h("table.flights", h("thead", head), body),
      rest,
    )
  );
}
