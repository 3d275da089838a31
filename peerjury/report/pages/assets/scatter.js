// A scatter plot whose points are named wherever the name fits without covering another.

const LABEL_WIDTH = 170;
const LABEL_PLACES = [
  { textAnchor: "start", dx: 9, dy: 0, shift: 0 },
  { textAnchor: "end", dx: -9, dy: 0, shift: 1 },
  ...[-14, 14].flatMap((dy) => [
    { textAnchor: "middle", dx: 0, dy, shift: 0.5 },
    { textAnchor: "start", dx: -4, dy, shift: 0 },
    { textAnchor: "end", dx: 4, dy, shift: 1 },
  ]),
];

function placeLabels(points, x, y, [first, last]) {
  const box = (left, middle, width) => ({ left, right: left + width, middle });
  const taken = points.map((point) => box(x(point.x) - 5, y(point.y), 10));
  const clear = (one) =>
    one.left >= first && one.right <= last &&
    taken.every((other) => one.right < other.left || one.left > other.right || Math.abs(one.middle - other.middle) >= 13);
  const placed = LABEL_PLACES.map(() => []);
  const named = d3.sort(points, (each) => !each.strong, (each) => -each.y).slice(0, 80);
  const lengths = [LABEL_WIDTH, LABEL_WIDTH / 2].map((most) => fitted(named.map((point) => point.label), most).labels);
  named.forEach((point, turn) => {
    const tries = d3.cross(lengths, LABEL_PLACES, (labels, place) => {
      const width = textWidth(labels[turn]);
      return { label: labels[turn], place, ...box(x(point.x) + place.dx - place.shift * width, y(point.y) + place.dy, width) };
    });
    const found = tries.find(clear);
    if (!found) return;
    taken.push(found);
    placed[LABEL_PLACES.indexOf(found.place)].push({ ...point, label: found.label });
  });
  return LABEL_PLACES.map(({ shift, ...place }, at) =>
    Plot.text(placed[at], { x: "x", y: "y", text: "label", fill: "var(--ink)", stroke: "var(--paper)", strokeWidth: 6, ...place }),
  );
}

function logAxis(label, least, most) {
  const digits = most / least > 1000 ? [1] : [1, 3];
  const powers = d3.range(Math.floor(Math.log10(least)), Math.log10(most) + 1);
  const ticks = d3.cross(powers, digits, (power, digit) => Number(`${digit}e${power}`));
  return { label: `${label} (log scale)`, type: "log", ticks: ticks.filter((tick) => least <= tick && tick <= most), tickFormat: String };
}

// A model with two questions has a huge interval. It runs off the chart, or it would flatten the rest.
function heightRange(points, limit) {
  const [least, most] = d3.extent(points, (point) => point.y);
  const usual = d3.median(points, (point) => (point.low === null ? null : point.high - point.low)) ?? 0;
  const room = Math.max((most - least) / 2, Math.min(usual, 2 * (most - least)));
  const ends = points.flatMap((point) => [point.low, point.high]).filter((end) => end !== null);
  return d3.extent([least, most, limit, ...ends.map((end) => Math.min(Math.max(end, least - room), most + room))]);
}

chartKinds.scatter = (holder, width) => {
  const { points, front, limit, x, y } = specOf(holder);
  const [least, most] = d3.extent(points, (point) => point.x);
  const log = front && least > 0 && most / least > 20;
  const at = { x: "x", y: "y" };
  const colour = (point) => (point.strong ? "var(--accent)" : "var(--muted)");
  const best = front ? d3.sort(points.filter((point) => point.strong), (point) => point.x) : [];
  const options = {
    width,
    height: points.length > 20 ? 440 : 340,
    marginLeft: 44,
    marginRight: 8,
    marginTop: 28,
    marginBottom: 42,
    inset: 14,
    style: { color: "var(--muted)" },
    x: { tickSize: 0, ...(log ? logAxis(x, least, most) : { label: x, ticks: width / 90, nice: true }) },
    y: { label: y, domain: heightRange(points, limit), tickSize: 0, ticks: 6, nice: 6 },
    marks: [
      Plot.gridY({ ticks: 6, stroke: "var(--line)", strokeOpacity: 1 }),
      Plot.frame({ anchor: "bottom" }),
      Plot.ruleY(limit === null ? [] : [limit], { strokeDasharray: "4 4" }),
      Plot.line(best, { ...at, curve: "step-after", stroke: "var(--accent)", strokeWidth: 1, strokeDasharray: "3 3" }),
      Plot.ruleX(points, { x: "x", y1: "low", y2: "high", stroke: colour, strokeOpacity: 0.3, strokeWidth: 3, clip: true }),
      Plot.dot(points, {
        ...at,
        r: 4.5,
        stroke: colour,
        fill: (point) => (point.strong ? "var(--accent)" : "var(--paper)"),
        href: "href",
        ariaLabel: "tip",
      }),
    ],
  };
  const bare = Plot.plot(options);
  const labels = placeLabels(points, bare.scale("x").apply, bare.scale("y").apply, [options.marginLeft, width]);
  return plot({ ...options, marks: [...options.marks, ...labels] });
};
