const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const RAMP = [[0, 0, 4], [87, 16, 110], [188, 55, 84], [249, 142, 9], [252, 255, 164]];
const LARGEST_ERROR = 0.25;
const charts = [[byId("map"), drawMap], [byId("scatter"), drawScatter]];
const state = { cell: null, view: 0, comparison: "", marks: new Map(), turn: 0 };

async function load(number) {
  const image = new Image();
  image.src = data.pictures[number];
  await image.decode();
  return image;
}

function paint(canvas, render, photo) {
  Object.assign(canvas, { width: render.width, height: render.height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const [drawn, truth] = [render, photo].filter(Boolean).map((image) => {
    context.drawImage(image, 0, 0, canvas.width, canvas.height);
    return context.getImageData(0, 0, canvas.width, canvas.height);
  });
  if (!truth) return;
  for (let i = 0; i < drawn.data.length; i += 4) {
    let sum = 0;
    for (let c = i; c < i + 3; c++) sum += Math.abs(drawn.data[c] - truth.data[c]);
    const level = Math.min(sum / (3 * 255 * LARGEST_ERROR), 0.9999) * (RAMP.length - 1);
    const [low, high] = [RAMP[Math.floor(level)], RAMP[Math.floor(level) + 1]];
    for (let c = 0; c < 3; c++) drawn.data[i + c] = low[c] + (high[c] - low[c]) * (level % 1);
  }
  context.putImageData(drawn, 0, 0);
}

// Each side of a comparison is [label, picture, the picture that its error is taken from].
function comparisons(pictures) {
  const photo = ["photo", "photo"];
  const render = (arm) => [`${arm} render`, arm];
  const error = (arm) => [`${arm} error`, arm, "photo"];
  const arms = ARMS.filter((arm) => arm in pictures);
  if (!arms.length) return {};
  const both = arms.length === 2;
  return {
    ...(both && { "interp | extrap": arms.map(render) }),
    ...Object.fromEntries(arms.map((arm) => [`photo | ${arm}`, [photo, render(arm)]])),
    error: both ? arms.map(error) : [render(arms[0]), error(arms[0])],
  };
}

function buttons(parent, entries) {
  const focused = parent.contains(document.activeElement) && document.activeElement.textContent;
  parent.replaceChildren();
  for (const [label, pressed, act] of entries) {
    const button = draw(parent, "button", { "aria-pressed": pressed }, label);
    button.addEventListener("click", act);
    if (label === focused) button.focus();
  }
}

async function showView(index, wanted = state.comparison) {
  const { cell } = state;
  const view = cell.views[index];
  Object.assign(state, { view: index, comparison: wanted });
  for (const [svg] of charts) highlight(svg, state.marks.get(svg), index);
  buttons(byId("picks"), cell.picks.map(([label, at]) => [label, at === index, () => showView(at)]));
  byId("caption").replaceChildren();
  draw(byId("caption"), "bdi", {}, view.name);
  for (const [arm, { text }] of Object.entries(view.arms)) {
    const line = draw(byId("caption"), "div", {});
    draw(line, "b", { class: arm }, arm);
    line.append(` ${text}`);
  }

  const choices = comparisons(view.pictures);
  const labels = Object.keys(choices);
  const chosen = labels.includes(wanted) ? wanted : labels[0];
  buttons(byId("layers"), labels.map((label) => [label, label === chosen, () => showView(index, label)]));
  byId("slider").hidden = !chosen;
  byId("absent").hidden = Boolean(chosen);
  byId("scale").hidden = chosen !== "error";
  const turn = ++state.turn;
  if (!chosen) return;
  byId("slider").ariaBusy = "true";
  const sides = await Promise.all(
    choices[chosen].map(([, ...layers]) => Promise.all(layers.map((layer) => load(view.pictures[layer])))),
  );
  if (turn !== state.turn) return;
  ["left", "right"].forEach((side, i) => {
    paint(byId(side), ...sides[i]);
    byId(`${side}-tag`).textContent = choices[chosen][i][0];
  });
  byId("slider").style.setProperty("--shape", sides[1][0].width / sides[1][0].height);
  byId("slider").ariaBusy = "false";
}

function showCell(cell) {
  state.cell = cell;
  for (const [svg, chart] of charts) {
    svg.replaceChildren();
    state.marks.set(svg, chart(svg, cell));
  }
  const picks = cell.picks.map(([, at]) => at);
  showView(picks.find((at) => "photo" in cell.views[at].pictures) ?? picks[0] ?? 0);
}

function followDrags(slider) {
  const input = slider.querySelector("input");
  const show = () => slider.style.setProperty("--at", `${input.value}%`);
  // Some phones move a range input only by its thumb, so the whole picture takes the drag.
  const follow = (event) => {
    const box = slider.getBoundingClientRect();
    input.value = (100 * (event.clientX - box.left)) / box.width;
    show();
  };
  input.addEventListener("input", show);
  slider.addEventListener("click", follow);
  slider.addEventListener("pointerdown", (event) => slider.setPointerCapture(event.pointerId));
  slider.addEventListener("pointermove", (event) => {
    if (slider.hasPointerCapture(event.pointerId)) follow(event);
  });
}

if (data.cells.length) {
  for (const cell of data.cells) draw(byId("cell"), "option", {}, cell.title);
  byId("cell").hidden = data.cells.length === 1;
  byId("cell").addEventListener("change", ({ target }) => showCell(data.cells[target.selectedIndex]));
  for (const [svg] of charts) {
    svg.addEventListener("click", (event) => {
      const mark = nearest(svg, state.marks.get(svg), event);
      if (mark) showView(mark.view);
    });
  }
  for (const [id, step] of [["previous", -1], ["next", 1]]) {
    const count = () => state.cell.views.length;
    byId(id).addEventListener("click", () => showView((state.view + step + count()) % count()));
  }
  byId("viewer").style.setProperty("--ramp", RAMP.map((colour) => `rgb(${colour})`).join());
  followDrags(byId("slider"));
  showCell(data.cells[0]);
}
