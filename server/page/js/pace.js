// Keeps bursts of events from turning into bursts of work.

/** @param {number} ms @returns {Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Returns a trigger that runs the job at once if it is idle, and otherwise once more after it.
 * @param {() => Promise<void> | void} job @param {number} [rest] milliseconds between runs
 */
export function coalesce(job, rest = 0) {
  let busy = false;
  let again = false;
  return async function trigger() {
    again = busy;
    if (busy) return;
    busy = true;
    try {
      await job();
    } finally {
      await sleep(rest);
      busy = false;
      if (again) void trigger();
    }
  };
}
