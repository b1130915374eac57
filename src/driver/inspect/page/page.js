const totalMacs = sum(steps.map((step) => step.macs));
let picked = steps.find((step) => step.macs === mostMacs) ?? steps[0];

function drawSummary() {
  document.title = `${model.name} - ingot inspect`;
  byId("name").textContent = model.name;
  const estimates = model.has_estimates ? " · costs take each open dimension to be 64, or its bound if that is less" : "";
  byId("build").textContent = `${model.target} · executor ${model.executor} · runtime ${model.runtime}${estimates}`;
  const total = (name, value, note) => html("div", {}, faint(name), html("b", {}, value), faint(note));
  const repeats = steps.some((step) => step.regions.length);
  const inUse = model.live_bytes ? `${bytesText(model.live_bytes)} in use at the peak` : "";
  byId("totals").append(
    total("MACs", countText(totalMacs), repeats ? "with each step counted once" : "in one inference"),
    total("Weights", bytesText(model.weight_bytes), "as packed for the kernels"),
    model.executor === "vm"
      ? total("Workspace", `${model.slots} blocks`, "sized in each run")
      : total("Workspace", bytesText(model.workspace_bytes.cpu), inUse),
    ...(model.state_bytes ? [total("State", bytesText(model.state_bytes), "kept between runs")] : []),
    total("Steps", steps.length, `${new Set(steps.map((step) => step.kernel)).size} distinct kernels`),
  );
  const kinds = Object.entries(KINDS).filter(([kind]) => steps.some((step) => step.kind === kind));
  byId("legend").append(
    ...kinds.map(([kind, name]) => html("span", { class: `key ${kind}` }, name)),
    html("span", { class: "key line" }, "bytes in use"),
  );
}

function drawPorts() {
  const quantization = ({ scales, zero_points, axis }) =>
    scales.length > 1 ? `${scales.length} scales along axis ${axis}` : `scale ${+scales[0].toPrecision(7)}, zero point ${zero_points[0]}`;
  const row = (tag, cells) => html("tr", {}, cells.map((text) => html(tag, {}, text)));
  const size = (port) => (port.bytes < 0 ? "open" : `${port.shape.includes(-1) ? "up to " : ""}${bytesText(port.bytes)}`);
  const rows = (role, ports) =>
    ports.map((port) =>
      row("td", [faint(role), port.name, port.dtype, shapeText(port), size(port), port.quantization ? quantization(port.quantization) : faint("none")]),
    );
  const heading = row("th", ["", "Name", "Type", "Shape", "Size", "Quantisation"]);
  fill(byId("ports"), {}, [heading, rows("input", model.inputs), rows("output", model.outputs)]);
}

function tensorDetails(tensor) {
  const buffer = buffers[tensor.storage_id];
  const lines = [`${typeText(tensor)}, ${bytesText(tensor.bytes)}`, faint(tensor.name)];
  if (buffer) {
    const offset = "offset" in buffer ? ` + ${buffer.offset}` : "";
    const place = "block" in buffer ? `block ${buffer.block}` : `${model.pools[buffer.pool]?.name || buffer.space}${offset}`;
    lines.push(faint(`buffer ${buffer.storage_id}: ${place}`));
  }
  return html("div", { class: "tensor" }, lines.map((line) => html("p", {}, line)));
}

function stepDetails(step) {
  const share = totalMacs ? ` (${((100 * step.macs) / totalMacs).toFixed(1)}%)` : "";
  const figures = {
    MACs: step.macs.toLocaleString("en") + share,
    Weights: bytesText(step.weight_bytes),
    Activations: bytesText(step.activation_bytes),
    Scratch: bytesText(step.scratch_bytes),
    "MACs per byte": (step.macs / Math.max(step.bytes, 1)).toFixed(1),
  };
  const list = (title, items) => (items.length ? [html("h3", {}, title), ...items] : []);
  const lines = (texts) => texts.map((text) => html("p", {}, text));
  return [
    html("h2", { class: `key ${step.kind}` }, `Step ${step.index}: ${step.kernel}`),
    html("dl", {}, Object.entries(figures).map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])),
    ...list("Layers of the model", lines(step.layers)),
    ...list("Runs inside", lines(step.regions)),
    ...list("Reads", step.operands.map(tensorDetails)),
    ...list("Writes", [tensorDetails(step.result)]),
  ];
}

// Shows one step in the panel, and marks it and its buffers everywhere else.
function pick(step) {
  picked = step;
  if (!step) return;
  byId("details").replaceChildren(...stepDetails(step));
  for (const element of document.querySelectorAll(".picked")) element.classList.remove("picked");
  const selectors = [
    ...["step", "from", "to"].map((name) => `[data-${name}="${step.index}"]`),
    ...[step.result, ...step.operands].map((tensor) => `[data-buffer="${Number(tensor.storage_id)}"]`),
  ];
  for (const element of document.querySelectorAll(selectors.join())) element.classList.add("picked");
  for (const cursor of document.querySelectorAll(".cursor")) cursor.moveTo(step.index);
}

function redraw(...parts) {
  for (const draw of parts) draw();
  pick(picked);
}

addEventListener("resize", () => redraw(drawCharts));
for (const id of ["search", "order"]) byId(id).addEventListener("input", () => redraw(drawGraph));
redraw(drawSummary, drawPorts, drawGraph, drawCharts);
