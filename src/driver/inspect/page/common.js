"use strict";
// Names from the model reach the page only as text nodes, through fill().
const model = JSON.parse(document.getElementById("data").textContent);
const { steps, buffers } = model;
const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const faint = (text) => html("span", { class: "faint" }, text);

const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

function scaled(value, base, units) {
  let unit = 0;
  for (; value >= 1000 && unit < units.length - 1; unit++) value /= base;
  return `${+value.toPrecision(3)} ${units[unit]}`.trim();
}
const bytesText = (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const countText = (value) => scaled(value, 1000, ["", "k", "M", "G", "T"]);
const typeText = (tensor) => `${tensor.dtype} ${tensor.shape}`;

const KINDS = { contract: "convolution or matrix product", reduce: "reduction or window", map: "element by element", other: "other" };
steps.forEach((step, index) => {
  step.index = index;
  step.kind = Object.keys(KINDS).find((kind) => step.kernel.replace("window", "reduce").startsWith(kind)) ?? "other";
  step.bytes = step.weight_bytes + step.activation_bytes;
  step.title = step.layers[0] ?? step.kernel;
});
// The step that first writes each buffer.
const writers = new Map(steps.toReversed().map((step) => [step.result.storage_id, step]));
