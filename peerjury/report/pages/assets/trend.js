// A line for each model over a series of runs.

chartKinds.trend = (holder, width) => {
  const { runs, points, percent } = specOf(holder);
  const models = [...new Set(points.map(({ model }) => model))];
  const rated = points.filter(({ estimate }) => estimate.value !== null);
  const colour = d3.scaleOrdinal(models, d3.schemeObservable10);
  const symbol = d3.scaleOrdinal(models, d3.symbolsFill);
  // Side by side, or one model's interval would hide another's.
  const x = ({ run, model }) => run + (0.3 * (models.indexOf(model) - (models.length - 1) / 2)) / models.length;
  const [y, y1, y2] = ["value", "low", "high"].map((key) => (point) => point.estimate[key]);
  const { labels } = fitted(runs, Math.min(width / 3, 160));
  const widest = d3.max(labels, textWidth);
  const every = Math.ceil((runs.length * (widest + 16)) / (width - 60));
  const chart = plot({
    width,
    height: 320,
    marginRight: Math.max(widest / 2, 10),
    marginLeft: Math.max(widest / 2, 44),
    x: { ticks: d3.range(runs.length - 1, -1, -every), tickFormat: (at) => labels[at], label: null, domain: [-0.3, runs.length - 0.7] },
    y: { grid: true, label: null, nice: true, tickFormat: percent ? "%" : undefined },
    color: { domain: models, range: models.map(colour) },
    symbol: { domain: models, range: models.map(symbol) },
    marks: [
      Plot.ruleX(rated.filter((point) => y1(point) !== null), { x, y1, y2, stroke: "model", strokeOpacity: 0.4, strokeWidth: 2 }),
      Plot.line(points, { x, y, stroke: "model", strokeWidth: 1.5 }),
      Plot.dot(rated, { x, y, fill: "model", symbol: "model", r: 4, href: "href", ariaLabel: "tip" }),
    ],
  });
  const whole = d3.create("div");
  const keys = whole.append("p").attr("class", "keys").selectAll("span").data(models).join("span");
  keys.append("svg").attr("viewBox", "-7 -7 14 14").append("path").attr("fill", colour).attr("d", (model) => d3.symbol(symbol(model), 60)());
  keys.append("bdi").text(String);
  whole.append(() => chart);
  return whole.node();
};
