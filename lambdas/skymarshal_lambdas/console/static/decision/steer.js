// The controller's order for one flight, after which the thread is planned again.

import { ask } from "../dialog.js";
import { field, h } from "../dom.js";
import { inputTimeIn, timeIn } from "../format.js";
import { whatChanges } from "./rotations.js";

const LONGEST_DELAY_MS = 48 * 3_600_000;

export function steer(thread, flight, evidence) {
  const zone = evidence.timezones[flight.origin];
  const planned = flight.was ?? flight;
  const departure = h("input", {
    type: "datetime-local",
    name: "departure",
    required: true,
    disabled: true,
    value: inputTimeIn(flight.departure, zone),
    min: inputTimeIn(planned.departure, zone),
    max: inputTimeIn(Date.parse(planned.departure) + LONGEST_DELAY_MS, zone),
  });
  const onchange = (event) => (departure.disabled = event.target.value !== "retime");
  const choice = (value, label) =>
    h("label.choice", h("input", { type: "radio", name: "action", value, checked: value === "lock", onchange }), label);
  ask({
    title: `${flight.flight} ${flight.origin}-${flight.destination}`,
    fields: [
      h(
        "p",
        `Planned for ${timeIn(planned.departure, zone)} on ${planned.tail ?? "no tail"}. `,
        h("strong", `In this option: ${whatChanges(flight).replace(/^./, (first) => first.toLowerCase())}.`),
      ),
      h(
        "fieldset",
        h("legend", "Plan again, and"),
        choice("lock", "Lock it to its planned time and aircraft"),
        choice("cancel", "Cancel it"),
        choice("retime", "Have it leave at a set time"),
      ),
      field(`Departure, ${flight.origin} time`, departure),
      h("p.muted", "The present options, and any votes on them, are withdrawn."),
    ],
    submit: "Plan again",
    act: (order) =>
      thread.act("steer", {
        flight: flight.id,
        action: order.action,
        departure: order.departure,
      }),
  });
}
