// The graph is drawn like a commit history: a row for each step, and a lane for each result that is awaited.
const ROW_HEIGHT = 26;

function shapeText(port) {
  const name = (axis) => port.open_dimensions.find((open) => open.axis === axis).name;
  return `[${port.shape.map((size, axis) => (size < 0 ? name(axis) : size)).join(", ")}]`;
}

// Each input comes just before its first reader.
function graphNodes() {
  const nodes = [];
  const inputNodes = new Map();
  const stepNodes = [];
  const add = (node) => nodes[nodes.push({ ...node, row: nodes.length, lastRow: nodes.length }) - 1];
  const input = (index) => {
    if (!inputNodes.has(index)) inputNodes.set(index, add({ port: model.inputs[index], role: "input", sources: [] }));
    return inputNodes.get(index);
  };
  const sourcesOf = (reader) =>
    [...reader.from_inputs.map(input), ...reader.from_steps.map((index) => stepNodes[index])].filter(Boolean);
  for (const step of steps) stepNodes.push(add({ step, sources: sourcesOf(step) }));
  model.outputs.forEach((port, index) => add({ port, role: "output", sources: sourcesOf(model.results[index]) }));

  for (const node of nodes) for (const source of node.sources) source.lastRow = node.row;
  const busyUntil = [];
  for (const node of nodes) {
    const free = busyUntil.findIndex((row) => row <= node.row);
    node.lane = free < 0 ? busyUntil.length : free;
    busyUntil[node.lane] = node.lastRow;
  }
  return nodes;
}
const nodes = graphNodes();

function drawEdges() {
  const lanes = largest(nodes.map((node) => node.lane)) + 1;
  const spacing = Math.min(14, 220 / lanes);
  const x = (node) => 10 + node.lane * spacing;
  const y = (node) => (node.row + 0.5) * ROW_HEIGHT;
  const edge = (from, to) => {
    const [bend, middle] = [y(to) - ROW_HEIGHT, y(to) - ROW_HEIGHT / 2];
    const d = `M${x(from)} ${y(from)}V${bend}C${x(from)} ${middle} ${x(to)} ${middle} ${x(to)} ${y(to)}`;
    return svg("path", { class: "edge", d, "data-from": from.step?.index, "data-to": to.step?.index });
  };
  const dot = (node) => svg("circle", { class: `dot ${node.step?.kind ?? "port"}`, cx: x(node), cy: y(node), r: 5 });
  const edges = nodes.map((node) => node.sources.map((source) => edge(source, node)));
  return svg("svg", { width: 20 + (lanes - 1) * spacing, height: nodes.length * ROW_HEIGHT }, edges, nodes.map(dot));
}

const mostMacs = largest(steps.map((step) => step.macs)) || 1;
const mostBytes = largest(steps.map((step) => step.bytes)) || 1;
const bar = (kind, share) => html("i", { class: kind, style: `width: calc((100% - 70px) * ${share})` });
const cost = (text, ...bars) => html("div", { class: "cost" }, html("span", {}, text), bars);
const cell = (text, kind = "") => html("div", { class: kind, title: text }, text);
const nameCell = (name, before, after) =>
  html("div", { class: "layers", title: name }, before, html("span", { class: "name" }, html("bdi", {}, name)), after);

function stepRow(step) {
  const tags = step.regions.slice(-1).map((region) => html("span", { class: "tag", title: region }, region.split(" ")[0]));
  const onkeydown = (event) => {
    const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
    if (!next?.dataset.step) return;
    event.preventDefault();
    next.focus();
  };
  return html(
    "div",
    { class: "row", tabindex: 0, "data-step": step.index, onfocus: () => pick(step), onkeydown },
    faint(step.index),
    nameCell(step.title, tags, step.layers.length > 1 ? faint(`+${step.layers.length - 1}`) : []),
    cell(step.kernel, "faint"),
    cell(typeText(step.result)),
    cost(step.macs ? countText(step.macs) : "", bar(step.kind, step.macs / mostMacs)),
    cost(bytesText(step.bytes), bar("port", step.activation_bytes / mostBytes), bar("weights", step.weight_bytes / mostBytes)),
  );
}

const portRow = ({ port, role }) =>
  html("div", { class: "row port" }, cell(""), nameCell(port.name, [], []), cell(role, "faint"), cell(`${port.dtype} ${shapeText(port)}`));

function drawGraph() {
  const wanted = byId("search").value.trim().toLowerCase();
  const order = byId("order").value;
  const names = ["Step", "Layers", "Kernel", "Result"].map((name) => cell(name));
  const sizes = html("div", {}, html("span", { class: "key port" }, "Activations "), html("span", { class: "key weights" }, "Weights"));
  const graph = byId("graph");
  graph.replaceChildren(html("div", { class: "row faint" }, names, cost("MACs"), sizes));
  if (wanted || order) {
    const matches = (step) => [step.kernel, ...step.layers].some((name) => name.toLowerCase().includes(wanted));
    const shown = steps.filter(matches).sort((a, b) => (order ? b[order] - a[order] : 0));
    fill(graph, { style: "--gutter: 0px" }, shown.length ? shown.map(stepRow) : [faint("No step matches.")]);
    return;
  }
  const edges = drawEdges();
  const rows = nodes.map((node) => (node.step ? stepRow(node.step) : portRow(node)));
  fill(graph, { style: `--gutter: ${edges.getAttribute("width")}px` }, [rows, edges]);
}
