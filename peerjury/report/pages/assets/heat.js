// A heat map, drawn from the table beside it. A cell too small for its figure shows its sign.

function readMatrix(table) {
  const lines = [...table.tBodies[0].rows];
  const patches = lines.flatMap((line, y) =>
    [...line.querySelectorAll("a")].map((link) => ({
      x: link.parentElement.cellIndex - 1,
      y,
      text: link.textContent,
      tone: Number(link.dataset.tone),
      tip: `${link.title}\n${link.textContent}\n${link.nextElementSibling?.textContent ?? ""}`.trim(),
      href: link.getAttribute("href"),
    })),
  );
  return {
    rows: lines.map((line) => line.cells[0].textContent),
    columns: [...table.tHead.querySelectorAll("th")].map((cell) => cell.textContent),
    patches,
  };
}

chartKinds.heat = (holder, room) => {
  const { rows, columns, patches } = readMatrix(holder.closest("figure").querySelector("table"));
  const left = fitted(rows, Math.min(230, room * 0.36));
  const top = fitted(columns, 150);
  const marginLeft = left.width + 14;
  const across = (spare) => Math.floor((room - marginLeft - spare) / columns.length);
  const level = across(0) >= top.width + 6;
  // Slanted names need more room than a crowded map's columns have.
  const slant = level ? 0 : columns.length > 12 && across(top.width / 2) < 20 ? 90 : 60;
  const marginRight = slant === 60 ? Math.ceil(top.width / 2) : 0;
  const longest = d3.greatest(patches, (patch) => patch.text.length)?.text ?? "";
  const needed = Math.ceil(textWidth(longest)) + 6;
  const cell = Math.min(240, Math.max(across(marginRight), columns.length > 12 ? 12 : needed));
  const figures = cell >= needed;
  const tall = figures ? (rows.length > 12 ? 24 : 32) : Math.max(cell, 14);
  const marginTop = level ? 24 : Math.ceil(top.width * Math.sin((slant * Math.PI) / 180)) + 18;
  const axis = (labels) => ({
    type: "band",
    domain: d3.range(labels.length),
    tickFormat: (at) => labels[at],
    tickSize: 0,
    padding: 0,
    label: null,
  });
  const at = { x: "x", y: "y" };
  const shape = { ...at, inset: figures ? 1 : 0.5, rx: figures ? 4 : 2 };
  const sign = ({ tone }) => (tone > 0 ? "+" : tone < 0 ? "−" : "=");
  const frame = { height: marginTop + tall * rows.length, margin: 0, marginTop };
  // The rows' names are a chart of their own, which stays while the cells scroll under it.
  const names = plot({ ...frame, width: marginLeft, marginLeft: marginLeft - 1, y: axis(left.labels) });
  const cells = plot({
    ...frame,
    width: cell * columns.length + marginRight,
    marginRight,
    x: { ...axis(top.labels), axis: "top", tickRotate: -slant },
    y: { ...axis(left.labels), axis: null },
    opacity: { domain: [0, 1] },
    marks: [
      Plot.gridY({ stroke: "var(--line)", strokeOpacity: 1, strokeDasharray: "1 3" }),
      Plot.cell(patches, { ...shape, fill: "var(--wash)" }),
      Plot.cell(patches, {
        ...shape,
        fill: ({ tone }) => (tone < 0 ? "var(--low)" : "var(--high)"),
        fillOpacity: ({ tone }) => Math.abs(tone),
        href: "href",
        ariaLabel: "tip",
      }),
      Plot.text(patches, { ...at, text: figures ? "text" : sign }),
    ],
  });
  holder.closest("figure").classList.toggle("signs", !figures);
  const both = Object.assign(document.createElement("div"), { className: "heat" });
  both.append(names, cells);
  return both;
};
