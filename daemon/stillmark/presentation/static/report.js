// Draws the report's plots: each as it comes into view, the others in idle moments, and all before printing.

import { drawChannel, drawInverseVelocity } from "chart.js";
import { h } from "dom.js";

const waiting = new Set(document.querySelectorAll("figure"));

function draw(figure) {
  if (!waiting.delete(figure)) return;
  const { data, forecast, since } = JSON.parse(figure.querySelector("script").textContent);
  const frame = () => figure.appendChild(h("div", { class: "chart" }));
  drawChannel(frame(), data, { still: true });
  if (forecast) drawInverseVelocity(frame(), since, forecast, { still: true });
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
