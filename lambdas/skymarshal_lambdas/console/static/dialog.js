// Forms that ask before they act, and show a refusal where the user is looking.

import { button, fill, h } from "./dom.js";
import { failure } from "./poll.js";

/** A form that calls `act` with its fields, once at a time. */
export function form(fields, buttons, act) {
  const problem = h("div");
  let busy = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    element.ariaBusy = "true";
    fill(problem);
    try {
      await act(Object.fromEntries(new FormData(element)));
    } catch (error) {
      fill(problem, failure({ message: error.message, status: error.status === 401 ? 401 : null }));
      problem.scrollIntoView({ block: "nearest" });
    } finally {
      busy = false;
      element.ariaBusy = "false";
    }
  }

  const element = h("form", { onsubmit }, fields, problem, h("div.buttons", buttons));
  return element;
}

/** A modal dialog with a form. It closes when `act` has worked. */
export function ask({ title, fields, submit, tone = "primary", act }) {
  const buttons = [button("Back", () => dialog.close()), h(`button.${tone}`, submit)];
  const body = form(fields, buttons, async (values) => {
    await act(values);
    dialog.close();
  });
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", title), body);
  document.body.append(dialog);
  dialog.showModal();
}
