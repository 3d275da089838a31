// Intervals drawn in the rows of a table, under one axis in its head.

const domains = new WeakMap();

function spanAxis(holder, width) {
  const table = holder.closest("table");
  const kind = table.dataset.axis;
  if (!domains.has(table)) {
    table.style.setProperty("--columns", table.rows[0].cells.length - 1);
    const spans = [...table.querySelectorAll('[data-chart="span"]')].map(specOf);
    const values = spans.flatMap(({ value, low, high, raw }) => [value, low, high, raw]);
    const [low = 0, high = 0] = d3.extent(kind === "signed" ? [0, ...values] : values);
    domains.set(table, low < high ? [low, high] : [low - 1, high + 1]);
  }
  const scale = d3.scaleLinear().domain(domains.get(table));
  const count = Math.max(2.5, width / 80);
  return {
    frame: { width, margin: 0, marginLeft: 16, marginRight: 16, x: { domain: scale.domain(), axis: null } },
    ticks: scale.ticks(count),
    format: scale.tickFormat(count, kind === "percent" ? "%" : "f"),
    zero: kind === "signed" ? [0] : [],
  };
}

chartKinds.axis = (holder, width, height) => {
  const { frame, ticks, format } = spanAxis(holder, width);
  // A narrow column has room for only some of its ticks' labels. Zero keeps its own.
  const { domain } = frame.x;
  const apart = ((ticks[1] - ticks[0]) / (domain[1] - domain[0])) * (width - frame.marginLeft - frame.marginRight);
  const every = Math.ceil((d3.max(ticks, (tick) => textWidth(format(tick))) + 6) / apart) || 1;
  const labels = Plot.text(ticks.filter((_, at) => (at - Math.max(ticks.indexOf(0), 0)) % every === 0), { x: Plot.identity, text: format, frameAnchor: "bottom", dy: -8 });
  return plot({ ...frame, height, marks: [labels] });
};

chartKinds.span = (holder, width, height) => {
  const { frame, ticks, zero } = spanAxis(holder, width);
  const span = specOf(holder);
  const having = (...keys) => (keys.every((key) => span[key] !== null) ? [span] : []);
  const colour = span.strong ? "var(--accent)" : "var(--muted)";
  const line = { x1: "low", x2: "high", stroke: colour, strokeWidth: 5, strokeOpacity: 0.35 };
  const marks = [
    Plot.ruleX(ticks, { stroke: "var(--line)" }),
    Plot.ruleX(zero, { stroke: "var(--muted)" }),
    Plot.ruleY(having("low", "high"), { ...line, y: null, strokeLinecap: "round" }),
    Plot.dot(having("raw"), { x: "raw", symbol: "diamond2", r: 5.5, stroke: "var(--alert)" }),
    Plot.dot(having("value"), { x: "value", r: 4, stroke: colour, fill: span.strong ? colour : "var(--paper)" }),
  ];
  return plot({ ...frame, height, marks });
};
