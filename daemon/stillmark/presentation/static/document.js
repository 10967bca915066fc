// Draws a file's charts: each as it comes into view, the others in idle moments, and all before printing.

import { drawChart } from "chart.js";
import { h } from "dom.js";

const waiting = new Set(document.querySelectorAll("figure:has(script)"));

function draw(figure) {
  if (!waiting.delete(figure)) return;
  const zooms = "explore" in figure.dataset;
  for (const data of JSON.parse(figure.querySelector("script").textContent)) {
    const frame = figure.appendChild(h("div", { class: "chart" }));
    const drawWhole = () => drawChart(frame, data, { still: !zooms, zooms });
    frame.addEventListener("zoom", ({ detail }) => detail || drawWhole());
    drawWhole();
  }
  figure.classList.add("drawn");
}

function drawTheRest() {
  const [figure] = waiting;
  if (!figure) return;
  draw(figure);
  setTimeout(drawTheRest, 20);
}

const inView = (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target));
const watcher = new IntersectionObserver(inView, { rootMargin: "600px" });
waiting.forEach((figure) => watcher.observe(figure));
addEventListener("beforeprint", () => waiting.forEach(draw));
setTimeout(drawTheRest);
