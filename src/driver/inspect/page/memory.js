// Charts with the steps along the x axis: the MACs of each, and the buffers of each pool.

// An executor that shares whole blocks has no offsets, so its blocks are drawn one above another.
function stackedBlocks() {
  const held = buffers.filter((buffer) => "block" in buffer && buffer.space === "workspace");
  const sizes = [];
  for (const buffer of held) sizes[buffer.block] = Math.max(sizes[buffer.block] ?? 0, buffer.bytes);
  const placed = held.map((buffer) => ({ ...buffer, offset: sum(sizes.slice(0, buffer.block)) }));
  return { title: `${new Set(held.map((buffer) => buffer.block)).size} shared blocks`, bytes: sum(sizes), placed };
}

function workspaces() {
  const blocks = stackedBlocks();
  if (blocks.placed.length) return [blocks];
  const pools = model.pools.map((pool, index) => ({
    ...pool,
    title: ["", "workspace"].includes(pool.name) ? "Workspace" : `Pool ${pool.name}`,
    placed: buffers.filter((buffer) => buffer.pool === index),
  }));
  return pools.filter((pool) => pool.kind === "workspace" && pool.placed.length);
}

function tickStep(most, base) {
  const step = base ** Math.floor(Math.log(Math.max(most / 2.5, 1)) / Math.log(base));
  return base === 10 ? step * ([1, 2, 5].find((factor) => most / (step * factor) <= 6) ?? 10) : step;
}

// `draw(box, x, y)` returns the marks; box(first, last, low, high) gives a rectangle's attributes.
function chart({ title, height, most, base, label, draw }) {
  const width = byId("charts").clientWidth;
  const [left, top, bottom] = [60, 8, 18];
  const x = (step) => left + ((width - left - 8) * step) / steps.length;
  const y = (value) => height - bottom - ((height - top - bottom) * value) / Math.max(most, 1);
  const box = (first, last, low, high) => ({
    x: x(first),
    y: Math.min(y(high), y(low) - 1.5),
    width: x(last + 1) - x(first),
    height: Math.max(y(low) - y(high), 1.5),
  });
  const axes = [];
  for (let value = 0; value <= most; value += tickStep(most, base)) {
    axes.push(svg("line", { class: "rule", x1: left, x2: x(steps.length), y1: y(value), y2: y(value) }));
    axes.push(svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, label(value)));
  }
  for (let step = 0; step < steps.length; step += tickStep(steps.length / 2, 10)) {
    axes.push(svg("text", { x: x(step + 0.5), y: height - 4, "text-anchor": "middle" }, step));
  }
  const cursor = svg("rect", { class: "cursor", ...box(0, 0, 0, Math.max(most, 1)) });
  cursor.moveTo = (step) => cursor.setAttribute("x", x(step));
  const picture = svg("svg", { width, height, role: "img", "aria-label": title }, axes, draw(box, x, y), cursor);
  return [html("h3", {}, title), picture];
}

function workChart() {
  const mark = (step, box) =>
    svg(
      "rect",
      { class: `mark ${step.kind}`, ...box(step.index, step.index, 0, step.macs), onclick: () => pick(step) },
      svg("title", {}, `Step ${step.index}: ${step.title}\n${countText(step.macs)} MACs`),
    );
  const most = largest(steps.map((step) => step.macs));
  const draw = (box) => steps.filter((step) => step.macs).map((step) => mark(step, box));
  return most ? chart({ title: "MACs in each step", height: 110, most, base: 10, label: countText, draw }) : [];
}

function memoryChart({ title, bytes, placed }) {
  const live = steps.map(() => 0);
  const marks = (box) =>
    placed.map((buffer) => {
      const [first, last] = [Math.max(buffer.first_step, 0), Math.min(buffer.last_step, steps.length - 1)];
      for (let step = first; step <= last; step++) live[step] += buffer.bytes;
      const writer = writers.get(buffer.storage_id);
      const owner = writer?.title ?? (buffer.space === "workspace" ? "scratch" : buffer.space);
      const attributes = {
        class: `mark ${writer?.kind ?? "port"}`,
        "data-buffer": buffer.storage_id,
        ...box(first, Math.max(first, last), buffer.offset, buffer.offset + buffer.bytes),
        onclick: () => pick(writer ?? steps[first]),
      };
      const tip = `Buffer ${buffer.storage_id}: ${owner}\n${bytesText(buffer.bytes)}, steps ${first} to ${last}`;
      return svg("rect", attributes, svg("title", {}, tip));
    });
  const outline = (x, y) => `M${x(0)} ${y(0)}${live.map((value, step) => `V${y(value)}H${x(step + 1)}`).join("")}`;
  const draw = (box, x, y) => [marks(box), svg("path", { class: "live", d: outline(x, y) })];
  const heading = `${title}, ${bytesText(bytes)}: each buffer at its offset, for as long as it lives`;
  return chart({ title: heading, height: 280, most: bytes, base: 2, label: bytesText, draw });
}

function drawCharts() {
  const charts = steps.length ? [workChart(), ...workspaces().map(memoryChart)].flat() : [];
  if (!workspaces().length) charts.push(html("p", { class: "faint" }, "This model needs no workspace."));
  byId("charts").replaceChildren(...charts);
}
