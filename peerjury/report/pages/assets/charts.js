// Draws each [data-chart] once it has a size, and again when its size changes.

const chartKinds = {};
const drawnAt = new WeakMap();

const specOf = (element) => JSON.parse(element.dataset.spec);

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;
const textWidth = (text) => ruler.measureText(text).width * 1.04;

function plot(options) {
  const svg = Plot.plot(options);
  // The page's policy allows no style sheet but its own, which has the same rules.
  svg.querySelector("style").remove();
  // The keyboard reaches the same links in the chart's table.
  for (const link of svg.querySelectorAll("a")) link.setAttribute("tabindex", "-1");
  svg.setAttribute("aria-hidden", "true");
  return svg;
}

function drawCharts(holders) {
  // Measure all before drawing any, or the browser lays the page out again for each.
  const sizes = holders.map((holder) => [holder.clientWidth, holder.clientHeight]);
  holders.forEach((holder, at) => {
    const [width, height] = sizes[at];
    if (!width || drawnAt.get(holder) === width) return;
    drawnAt.set(holder, width);
    holder.replaceChildren(chartKinds[holder.dataset.chart](holder, width, height));
  });
}

const resized = new ResizeObserver((entries) =>
  requestAnimationFrame(() => drawCharts(entries.map((entry) => entry.target))),
);

function startCharts() {
  const holders = [...document.querySelectorAll("[data-chart]")];
  resized.disconnect();
  drawCharts(holders);
  for (const holder of holders) resized.observe(holder);
}
