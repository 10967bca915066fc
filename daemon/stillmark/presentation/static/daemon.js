// Talking to the daemon, and asking again for as long as a view is open.

import { query } from "./address.js";
import { h } from "./dom.js";

const PATIENCE = 30_000;
const PAUSE = 1500;

/** The daemon answered, and said no. Any other error means that it did not answer. */
export class Refusal extends Error {}

export const address = (path, parameters = {}) => `${path}?${query(parameters)}`;

export function get(path, parameters, signal) {
  return request(address(path, parameters), { signal });
}

export function post(path, content) {
  const headers = { "Content-Type": "application/json" };
  const signal = AbortSignal.timeout(PATIENCE);
  return request(path, { method: "POST", headers, body: JSON.stringify(content), signal });
}

async function request(path, options) {
  // A browser refuses to fetch from an address that holds a password, as the page's own may.
  const response = await fetch(new URL(path, location.origin + location.pathname), options);
  if (response.ok) return response.json();
  if (response.status >= 500) throw new Error(`status ${response.status}`);
  const { error = `status ${response.status}` } = await response.json().catch(() => ({}));
  throw Object.assign(new Refusal(error), { status: response.status });
}

let plotly;

/** Its script is large, so the site view does not wait for it. */
export function loadPlotly() {
  return (plotly ??= new Promise((resolve, reject) => {
    const script = h("script", { src: "static/plotly.js" });
    script.addEventListener("load", resolve);
    script.addEventListener("error", () => {
      plotly = null;
      reject(new Error("Plotly did not load"));
    });
    document.head.append(script);
  }));
}

/** Runs a job again and again. The longer it takes, the longer the pause, so a page never crowds the daemon. */
export class Poller {
  #job;
  #longestPause;
  #timer;
  #controller;

  constructor(job, { longestPause = Infinity } = {}) {
    this.#job = job;
    this.#longestPause = longestPause;
  }

  /** The job handles its own errors. Its signal aborts when its answer is no longer wanted. */
  async restart() {
    this.stop();
    const { signal } = (this.#controller = new AbortController());
    const began = performance.now();
    await this.#job(signal);
    const pause = Math.max(PAUSE, Math.min(4 * (performance.now() - began), this.#longestPause));
    if (!signal.aborted) this.#timer = setTimeout(() => this.restart(), pause);
  }

  stop() {
    clearTimeout(this.#timer);
    this.#controller?.abort();
  }
}
