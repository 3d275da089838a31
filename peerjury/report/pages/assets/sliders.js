// An audit's weights. The weighted mean below is the one figure that a page works out itself.

const WEIGHT = "weight.";

/** The weights that the address gives to every factor, as shares. Otherwise null. */
function addressedWeights(factors) {
  const query = new URLSearchParams(location.search);
  const given = factors.map((name) => Number(query.get(WEIGHT + name) ?? NaN));
  const total = d3.sum(given);
  return given.every((weight) => weight >= 0) && total > 0 && total < Infinity ? given.map((weight) => weight / total) : null;
}

function addressWeights(factors, weights) {
  const query = new URLSearchParams(location.search);
  factors.forEach((name, at) => (weights ? query.set(WEIGHT + name, +weights[at].toFixed(9)) : query.delete(WEIGHT + name)));
  history.replaceState(null, "", `${location.pathname}${query.size ? "?" : ""}${query}${location.hash}`);
}

/** A factor without points is left out, never taken as zero. */
function weightedTotal(points, weights) {
  const mass = d3.sum(weights, (weight, at) => (points[at] === null ? 0 : weight));
  return mass > 0 ? d3.sum(weights, (weight, at) => weight * points[at]) / mass : null;
}

/** Give one factor its share. The others keep their proportions, or else take the original ones. */
function reweighed(weights, original, moved, share) {
  const others = (list) => list.map((weight, at) => (at === moved ? 0 : weight));
  const rest = [weights, original, original.map(() => 1)].map(others).find((list) => d3.sum(list) > 0);
  if (!rest) return weights;
  return rest.map((weight, at) => (at === moved ? share : ((1 - share) * weight) / d3.sum(rest)));
}

/** As Python prints it, which takes an exact half to the even digit. */
const oneDecimal = (value) => (value % 1 === 0.25 ? value - 0.05 : value).toFixed(1);

function rankedTotals(targets, weights) {
  const totals = targets.map(([name, points]) => ({ name, total: weightedTotal(points, weights) }));
  return d3.sort(totals, ({ total }) => -(total ?? -1)).map(({ name, total }, place) => {
    const rank = 1 + d3.sum(totals, (other) => other.total > total + 1e-9);
    const text = total === null ? "no total" : oneDecimal(total);
    return { name, total, place, text, rank: total === null ? "–" : rank };
  });
}

chartKinds.totals = (holder, width) => {
  const names = fitted(holder.ranked.map(({ name }) => name), width * 0.4).labels;
  const labels = holder.ranked.map(({ rank }, at) => `${rank}  ${names[at]}`);
  const left = Math.ceil(d3.max(labels, textWidth) ?? 0);
  const fill = ({ rank }) => (rank === 1 ? "var(--accent)" : "var(--high)");
  return plot({
    width,
    height: labels.length * (labels.length > 15 ? 20 : 32),
    margin: 0,
    marginLeft: left + 12,
    marginRight: 36,
    x: { domain: [0, 100], axis: null },
    y: { type: "band", domain: d3.range(labels.length), axis: null, padding: 0.3 },
    marks: [
      Plot.text(holder.ranked, { y: "place", text: labels, frameAnchor: "left", dx: -left - 12 }),
      Plot.barX(holder.ranked, { y: "place", x: "total", fill, rx: 3 }),
      Plot.text(holder.ranked, { y: "place", x: ({ total }) => total ?? 0, text: "text", textAnchor: "start", dx: 6 }),
    ],
  });
};

function startSliders() {
  const form = document.querySelector(".sliders");
  if (!form) return;
  const { weights: named, targets } = specOf(form);
  const original = named.map(([, weight]) => weight);
  const factors = named.map(([name]) => name);
  let movedWeights;
  const rows = [...form.querySelectorAll(".weight")];
  const bars = form.querySelector('[data-chart="totals"]');

  function show(weights, typing) {
    movedWeights = weights;
    (weights ?? original).forEach((weight, at) => {
      for (const input of rows[at].querySelectorAll("input")) if (input !== typing) input.value = +(100 * weight).toFixed(1);
    });
    const rules = { factor_weights: Object.fromEntries(d3.zip(factors, weights ?? original)) };
    form.querySelector("a").href = `data:application/json,${encodeURIComponent(JSON.stringify(rules, null, 2))}`;
    bars.ranked = rankedTotals(targets, weights ?? original);
    d3.select(form).select("ol").selectAll("li").data(bars.ranked).join("li").text(({ name, text }) => `${name}: ${text}`);
    const first = bars.ranked.filter(({ rank }) => rank === 1).map(({ name }) => name);
    form.querySelector('[role="status"]').textContent =
      `First under ${weights ? "your" : "the report's"} weights: ${first.join(", ") || "none"}.`;
    drawnAt.delete(bars);
    drawCharts([bars]);
  }

  form.oninput = ({ target }) => {
    if (target.value && target.validity.valid) show(reweighed(movedWeights ?? original, original, rows.indexOf(target.parentElement), target.value / 100), target);
  };
  form.onchange = () => {
    show(movedWeights);
    addressWeights(factors, movedWeights);
  };
  form.onsubmit = (event) => event.preventDefault();
  form.querySelector("button").onclick = () => {
    show(null);
    form.onchange();
  };
  show(addressedWeights(factors));
}

addEventListener("popstate", startSliders);
