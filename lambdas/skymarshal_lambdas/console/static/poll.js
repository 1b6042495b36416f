// Keeping a page current, and saying so when it is not.

import { hasSignIn, signIn } from "./auth.js";
import { button, fill, h, notice } from "./dom.js";
import { timeIn } from "./format.js";
import { now } from "./status.js";

const RETRY_MS = 3000;
const HIDDEN_MS = 30_000;
const offline = document.getElementById("offline");

const signInAgain = (error) => error.status === 401 && hasSignIn && button("Sign in", signIn);

export function failure(error) {
  const wayOut = error.status === 404 ? h("a", { href: "#/" }, "Back to the inbox") : signInAgain(error);
  return notice("bad", h("p", error.message), wayOut);
}

/**
 * Run `step` until `signal` aborts, waiting as many milliseconds as it returns. Until it has worked once, an error
 * fills `root`; after that the page stays, under a warning. Returns a function that runs it again at once.
 */
export function poll(root, signal, step) {
  let timer;
  let worked = null;
  let queue = Promise.resolve();

  async function turn() {
    if (signal.aborted) return;
    clearTimeout(timer);
    let pause = RETRY_MS;
    try {
      pause = await step();
      worked = now();
      offline.hidden = true;
    } catch (error) {
      if (signal.aborted) return;
      if (worked) {
        fill(offline, `${error.message} This page is as of ${timeIn(worked, "UTC")} UTC. `, signInAgain(error));
        offline.hidden = false;
      } else fill(root, failure(error));
      if (error.status === undefined) throw error;
      if ([400, 401, 403, 404].includes(error.status)) return;
    }
    timer = setTimeout(again, document.hidden ? Math.max(pause, HIDDEN_MS) : pause);
  }

  // One at a time, so that an old answer never replaces a newer one.
  const again = () => (queue = queue.then(turn).catch(reportError));
  document.addEventListener("visibilitychange", () => document.hidden || again(), { signal });
  signal.addEventListener("abort", () => (offline.hidden = true));
  again();
  return again;
}

/** A function that calls `draw` only when its arguments differ from the last time. */
export function onChange(draw) {
  let last;
  return (...data) => {
    const seen = JSON.stringify(data);
    if (seen !== last) draw(...data);
    last = seen;
  };
}
