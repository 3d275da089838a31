// Shortens names for a chart, keeping the parts in which they differ.

const PIECE = /[\s/_:-]*[^\s/_:-]{1,10}|[\s/_:-]+/gu;

/** List a name's pieces by worth: where it last parts from another name, its start, its other partings, the rest. */
function byWorth(own, all) {
  const forks = all.filter((other) => other !== own).map((other) => own.findIndex((piece, at) => piece !== other[at]));
  const telling = d3.sort(forks.map((at) => (at < 0 ? own.length - 1 : at)), d3.descending);
  return [...new Set([...telling.slice(0, 1), 0, ...telling, ...own.keys()])];
}

function spelled(pieces, kept) {
  const part = (piece, at) => {
    if (!kept.includes(at)) return at === 0 || kept.includes(at - 1) ? "…" : "";
    return at === 0 || kept.includes(at - 1) ? piece : piece.replace(/^[\s/_:-]+/, "");
  };
  return pieces.map(part).join("");
}

/** Shorten names to fit a width, and return them with the width of the longest. Two never become one. */
function fitted(names, most) {
  const distinct = [...new Set(names)];
  const all = distinct.map((name) => name.match(PIECE) ?? [""]);
  const cuts = all.map((pieces) => {
    const order = byWorth(pieces, all);
    const label = (count) => spelled(pieces, order.slice(0, count));
    let count = textWidth(pieces.join("")) <= most ? pieces.length : 1;
    while (count < pieces.length && textWidth(label(count + 1)) <= most) count++;
    return { label, count, whole: pieces.length };
  });
  const shown = (cut) => cut.label(cut.count);
  const alike = () => d3.groups(cuts, shown).flatMap(([, same]) => (same.length > 1 ? same : []));
  for (let longer; (longer = alike().filter((cut) => cut.count < cut.whole)).length; ) for (const cut of longer) cut.count++;
  const labels = names.map((name) => shown(cuts[distinct.indexOf(name)]));
  return { labels, width: Math.ceil(d3.max(labels, textWidth) ?? 0) };
}
