// The chart's time scale, and what is drawn along it: hours, closures and the past.

import { h } from "../dom.js";
import { inputTimeIn, timeIn } from "../format.js";

const HOUR = 3_600_000;
export const OUTAGES = {
  delay: "Held",
  aircraft_out: "Out of service",
  check: "Maintenance",
  closed: "closed",
  restricted: "restricted",
  crew_out: "out",
};

/** From shortly before the first change to shortly after the last, on the hours of the struck airport. */
export function scaleFor(changed, evidence) {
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

export function span(selector, place, attributes, ...children) {
  return place && h(selector, { style: place, ...attributes }, children);
}

export function axis({ scale, evidence }) {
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

export function backdrop({ scale, evidence }) {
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
