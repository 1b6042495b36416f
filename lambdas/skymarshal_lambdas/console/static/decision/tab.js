// The decision, in the order in which a duty manager needs it: warnings, options, the plan, and then the grounds.

import { get } from "../api.js";
import { fill, h, notice } from "../dom.js";
import { names, titled } from "../format.js";
import { onChange } from "../poll.js";
import { agentsSection } from "./agents.js";
import { gantt } from "./gantt.js";
import { groundsSection, vetoesSection } from "./grounds.js";
import { optionsTable } from "./options.js";
import { planSections } from "./plan.js";
import { steer } from "./steer.js";
import { verdictBar } from "./verdict.js";

export function decisionTab(thread) {
  const element = h("div.stack");
  let evidence = null;
  let chosen = null;

  const draw = onChange((view) => {
    const { decision } = view;
    const open = view.status === "awaiting_approval";
    const [options, plan, bar] = [h("section.card.flush"), h("div.stack"), h("div.verdict")];
    const steering = open && thread.me.operates ? (flight) => steer(thread, flight, evidence) : null;
    const chart = gantt(decision, evidence, steering);

    function choose(id) {
      chosen = id;
      const option = decision.options.find((each) => each.id === id) ?? decision.baseline;
      fill(options, optionsTable(view, evidence, option, choose));
      fill(bar, verdictBar(thread, view, option, choose));
      fill(plan, planSections(option, evidence, steering));
      chart.show(option);
    }

    choose(view.approval?.option ?? chosen ?? decision.recommended);
    const grounds = [vetoesSection(decision), agentsSection(decision, evidence), groundsSection(decision)];
    fill(element, warnings(decision), options, chart.element, plan, grounds, bar);
  });

  async function update(view) {
    if (evidence?.round !== view.round) {
      const fresh = await get(`${thread.path}/evidence`).catch((error) => {
        if (error.status !== 409) throw error;
      });
      if (fresh?.round !== view.round) return; // it has been planned again since; the next look will show that
      [evidence, chosen] = [fresh, null];
    }
    draw(view);
  }

  return { element, update };
}

function warnings({ status, rationale, not_assessed: unassessed, failed }) {
  const lacking = unassessed.filter((agent) => !(agent in failed)).map((agent) => titled(agent).toLowerCase());
  return [
    status !== "options" && notice("bad", h("p", h("strong", "No option can be approved. "), rationale)),
    Object.entries(failed).map(([agent, why]) =>
      notice("bad", h("p", h("strong", `${titled(agent)} failed. `), why, " It can be retried from the Run tab.")),
    ),
    lacking.length > 0 &&
      notice(
        "warn",
        h("p", h("strong", `Not assessed: ${names(lacking)}. `), "The day has no data for this, so check it yourself."),
      ),
  ];
}
