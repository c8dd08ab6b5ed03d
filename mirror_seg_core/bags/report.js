// The report's top view, and the corrections that a person makes to the surfaces file.
// The view's units are metres from the map's top left corner, with y downwards.
"use strict";

const survey = JSON.parse(document.getElementById("survey").textContent);
const plans = [...document.querySelectorAll(".plan")];
const items = new Map(survey.items.map(item => [item.label, {...item, chosenKind: item.kind}]));
const walls = [];
const view = {x: 0, y: 0, metresPerPx: 1};
const LABEL_PX = 14, DRAG_PX = 4, SHORTEST_WALL_M = 0.05, ZOOM_STEP = 1.5, FIRST_MARGIN_M = 2.5;
let tool = null, firstEnd = null, pointer = null, downloaded = "";

const byId = id => document.getElementById(id);
const toView = ([x, y]) => [x - survey.origin[0], survey.origin[1] - y];
const lengthOf = ([a, b]) => Math.hypot(b[0] - a[0], b[1] - a[1]);
const numbers = values => JSON.stringify(values).replaceAll(",", ", ");

// The corrected file

function becomesOpening(item) {
  return item.pressed && (item.isNearMiss ? item.chosenKind === "opening" : item.kind !== "opening");
}

/** The entries to take out of the file, as "list,index", and the lines to add to each list. */
function corrections() {
  const removed = new Set(), added = {surfaces: [], openings: []};
  // An opening would also remove a learned neighbour, so that one is kept as drawn.
  const neighbours = new Set([...items.values()].filter(becomesOpening).flatMap(item => item.inOpening));
  for (const item of items.values()) {
    const isChanged = item.chosenKind !== item.kind || neighbours.has(item.label);
    if (item.place && (item.pressed || isChanged)) removed.add(String(item.place));
    if (becomesOpening(item)) {
      added.openings.push(`{corners: ${numbers(item.opening)}}`);
    } else if (item.isNearMiss ? item.pressed : isChanged && !item.pressed) {
      added.surfaces.push(`{kind: ${item.chosenKind}, corners: ${numbers(item.corners)}}`);
    }
  }
  for (const {kind, ends, heights} of walls) {
    const shape = `wall: ${numbers(ends)}, heights: ${numbers(heights)}`;
    if (kind === "opening") added.openings.push(`{${shape}}`);
    else added.surfaces.push(`{kind: ${kind}, ${shape}}`);
  }
  return {removed, added};
}

function correctedFile() {
  const {removed, added} = corrections();
  return survey.pieces.map(piece => {
    if ("before" in piece) return added[piece.list].map(line => piece.before + line + piece.after).join("");
    return removed.has(String([piece.list, piece.index])) ? piece.without : piece.text;
  }).join("");
}

function download() {
  downloaded = correctedFile();
  const href = URL.createObjectURL(new Blob([downloaded], {type: "application/yaml"}));
  Object.assign(document.createElement("a"), {href, download: "surfaces.yaml"}).click();
  update();
}

// The top view

function shape(parent, name, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function writeLabel(parent, [x, y], text) {
  const transform = `translate(${x} ${y}) scale(${view.metresPerPx})`;
  return shape(parent, "text", {transform, "font-size": LABEL_PX}, text);
}

function drawWall(layer, ends, style, label) {
  const group = shape(layer, "g", {class: style}), [a, b] = ends.map(toView);
  shape(group, "polyline", {points: [a, b].join(" ")});
  if (!label) return;
  const aside = LABEL_PX * view.metresPerPx / (lengthOf(ends) || 1);
  const middle = [(a[0] + b[0]) / 2 + (b[1] - a[1]) * aside, (a[1] + b[1]) / 2 - (b[0] - a[0]) * aside];
  writeLabel(group, middle, label).dataset.label = label;
}

function drawPlans() {
  for (const plan of plans) {
    const width = plan.clientWidth * view.metresPerPx, height = plan.clientHeight * view.metresPerPx;
    const left = view.x - width / 2, top = view.y - height / 2, layer = plan.querySelector("g");
    plan.setAttribute("viewBox", `${left} ${top} ${width} ${height}`);
    layer.replaceChildren();
    shape(layer, "polyline", {class: "path", points: survey.path.map(toView).join(" ")});
    const scaleM = 10 ** Math.floor(Math.log10(width / 3)), inset = LABEL_PX * view.metresPerPx;
    const x = left + 2 * inset, y = top + height - inset;
    shape(layer, "polyline", {class: "scale", points: `${x},${y} ${x + scaleM},${y}`});
    writeLabel(layer, [x + scaleM / 2, y - inset], `${scaleM} m`);
    // The first map shows the near-misses, and the last one what the file will hold.
    for (const item of [...items.values()].reverse()) {
      if (item.isNearMiss && !item.pressed) {
        if (plan === plans[0]) drawWall(layer, item.ends, "near", item.label);
      } else if (plan === plans.at(-1) && (item.isNearMiss || !item.pressed || becomesOpening(item))) {
        drawWall(layer, item.ends, becomesOpening(item) ? "opening" : item.chosenKind, item.label);
      }
    }
    for (const {kind, ends, label} of walls) drawWall(layer, ends, kind, label);
    if (firstEnd) drawWall(layer, [firstEnd, pointer], tool);
  }
}

function worldAt(event) {
  const box = event.currentTarget.getBoundingClientRect();
  const x = view.x + (event.clientX - box.left - box.width / 2) * view.metresPerPx;
  const y = view.y + (event.clientY - box.top - box.height / 2) * view.metresPerPx;
  return [survey.origin[0] + x, survey.origin[1] - y].map(value => Number(value.toFixed(3)));
}

function zoom(factor, [x, y] = [view.x, view.y]) {
  view.x = x + (view.x - x) / factor;
  view.y = y + (view.y - y) / factor;
  view.metresPerPx /= factor;
  drawPlans();
}

function fitView() {
  const points = [...survey.path, ...survey.items.filter(item => !item.isNearMiss).flatMap(item => item.ends)].map(toView);
  const [[left, right], [top, bottom]] = [0, 1].map(axis => {
    const values = points.length ? points.map(point => point[axis]) : [0];
    return [Math.min(...values) - FIRST_MARGIN_M, Math.max(...values) + FIRST_MARGIN_M];
  });
  const metresPerPx = Math.max((right - left) / plans[0].clientWidth, (bottom - top) / plans[0].clientHeight);
  Object.assign(view, {x: (left + right) / 2, y: (top + bottom) / 2, metresPerPx});
}

function watchPointer(plan) {
  let press = null;
  plan.onpointerdown = event => {
    if (event.button !== 0) return;
    press = {x: event.clientX, y: event.clientY, label: event.target.dataset.label, isDrag: false};
    plan.setPointerCapture(event.pointerId);
  };
  plan.onpointermove = event => {
    if (press && (press.isDrag ||= Math.hypot(event.clientX - press.x, event.clientY - press.y) > DRAG_PX)) {
      view.x -= (event.clientX - press.x) * view.metresPerPx;
      view.y -= (event.clientY - press.y) * view.metresPerPx;
      Object.assign(press, {x: event.clientX, y: event.clientY});
    }
    pointer = worldAt(event);
    byId("pointer").value = `x ${pointer[0].toFixed(2)}, y ${pointer[1].toFixed(2)} m`;
    if (press?.isDrag || firstEnd) drawPlans();
  };
  plan.onpointerup = event => {
    if (press && !press.isDrag && tool) addEnd(pointer = worldAt(event));
    else if (press?.label && !press.isDrag) location.hash = `row-${press.label}`;
    press = null;
  };
  plan.addEventListener("wheel", event => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(ZOOM_STEP ** Math.max(-1, Math.min(1, -event.deltaY / 100)), toView(worldAt(event)));
  });
}

// Editing

function addEnd(point) {
  const heights = [byId("bottom").valueAsNumber, byId("top").valueAsNumber];
  if (!(heights[1] - heights[0] >= SHORTEST_WALL_M)) {
    byId("status").value = "Give two heights, the lower one first.";
    return;
  }
  if (!firstEnd) {
    firstEnd = point;
  } else if (lengthOf([firstEnd, point]) >= SHORTEST_WALL_M) {
    const number = (walls.at(-1)?.number ?? 0) + 1;
    walls.push({kind: tool, ends: [firstEnd, point], heights, number, label: `D${number}`});
    firstEnd = null;
  }
  update();
}

function chooseTool(kind) {
  [tool, firstEnd] = [kind === tool ? null : kind, null];
  for (const button of document.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === tool;
  document.body.classList.toggle("drawing", tool !== null);
  update();
}

function listedWall(wall) {
  const line = document.createElement("li"), button = document.createElement("button");
  line.id = `row-${wall.label}`;
  line.append(`${wall.label}: ${wall.kind}, ${lengthOf(wall.ends).toFixed(2)} m long, ${wall.heights.join(" to ")} m high `, button);
  button.textContent = "Remove";
  button.onclick = () => {
    walls.splice(walls.indexOf(wall), 1);
    update();
  };
  return line;
}

function update() {
  byId("drawn").replaceChildren(...walls.map(listedWall));
  const saved = correctedFile() === downloaded ? "" : "Your corrections are not downloaded yet.";
  byId("status").value = !tool ? saved : firstEnd ? "Click its other end; Esc stops." : "Click one end on the top view.";
  drawPlans();
}

function watchRow(row) {
  const item = items.get(row.dataset.label), button = row.querySelector("button"), kind = row.querySelector("select");
  if (!button) return;
  button.onclick = () => {
    button.ariaPressed = item.pressed = !item.pressed;
    button.textContent = item.pressed ? "Undo" : button.dataset.action;
    row.classList.toggle(item.place ? "removed" : "added", item.pressed);
    update();
  };
  if (!kind) return;
  kind.value = item.kind;  // A browser may restore an earlier visit's choice.
  kind.onchange = () => {
    item.chosenKind = kind.value;
    update();
  };
}

fitView();
plans.forEach(watchPointer);
byId("zoom-in").onclick = () => zoom(ZOOM_STEP);
byId("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
addEventListener("resize", drawPlans);
if (survey.pieces) {
  downloaded = correctedFile();
  document.querySelectorAll(".findings [data-label]").forEach(watchRow);
  for (const button of document.querySelectorAll("[data-tool]")) button.onclick = () => chooseTool(button.dataset.tool);
  byId("download").onclick = download;
  addEventListener("keydown", event => event.key === "Escape" && chooseTool(null));
  addEventListener("beforeunload", event => correctedFile() !== downloaded && event.preventDefault());
}
drawPlans();
