// Starts the page, and turns the pointer and the keys into changes of what is selected.

const trace = await unpack(byId("data").textContent);
const history = new History(trace);
const viewport = new Viewport(trace);
/** The current event, the kind of lanes, the followed goroutine's life, and the marks turned off. */
const selection = { event: 0, view: "procs", life: null, hiddenMarks: new Set() };
const timeline = new Timeline(history, viewport, selection);
const panels = new Panels(history, selection);

let frameRequested = false;
function redraw() {
  if (frameRequested) return;
  frameRequested = true;
  requestAnimationFrame(() => {
    frameRequested = false;
    timeline.draw();
  });
}

function goTo(event) {
  if (!Number.isFinite(event)) return;
  selection.event = clamp(Math.round(event), 0, trace.length - 1);
  viewport.reveal(trace.time[selection.event]);
  timeline.reveal(selection.event);
  panels.draw();
  redraw();
  writeAddress();
}

/** Keeps the current event in the URL. Browsers refuse many changes a second. */
let addressTimer = null;
function writeAddress() {
  const hash = `#event=${selection.event + 1}`;
  if (addressTimer || location.hash === hash) return;
  window.history.replaceState(null, "", hash);
  addressTimer = setTimeout(() => {
    addressTimer = null;
    writeAddress();
  }, 100);
}

const eventInAddress = () => Number(location.hash.match(/^#event=(\d+)$/)?.[1]) - 1;
addEventListener("hashchange", () => goTo(eventInAddress()));

function follow(g) {
  selection.life = g ? history.life(g) : null;
  panels.draw();
  redraw();
}

function showView(view) {
  selection.view = view;
  for (const button of byId("views").children) button.ariaPressed = button.dataset.view === view;
  timeline.arrange();
  redraw();
}

const nextOf = (events) => events[lastAtMost(events, selection.event) + 1];
const previousOf = (events) => events[lastAtMost(events, selection.event - 1)];

function zoomAtCursor(factor) {
  const time = trace.time[selection.event];
  viewport.zoom(factor, viewport.contains(time) ? time : viewport.start + viewport.span / 2);
}

// The keys. Buttons name the key that they stand for.

const KEYS = {
  ArrowRight: () => goTo(selection.event + 1),
  ArrowLeft: () => goTo(selection.event - 1),
  "Shift+ArrowRight": () => goTo(nextOf(selection.life?.events ?? [])),
  "Shift+ArrowLeft": () => goTo(previousOf(selection.life?.events ?? [])),
  PageDown: () => goTo(selection.event + 100),
  PageUp: () => goTo(selection.event - 100),
  Home: () => goTo(0),
  End: () => goTo(trace.length - 1),
  f: () => follow(history.goroutineOf(selection.event) || selection.life?.g),
  Escape: () => follow(0),
  "/": () => byId("wanted").select(),
  w: () => zoomAtCursor(2),
  "+": () => zoomAtCursor(2),
  "=": () => zoomAtCursor(2),
  s: () => zoomAtCursor(1 / 2),
  "-": () => zoomAtCursor(1 / 2),
  a: () => viewport.pan(-viewport.width / 5),
  d: () => viewport.pan(viewport.width / 5),
  0: () => viewport.fit(),
  1: () => showView("procs"),
  2: () => showView("threads"),
  3: () => showView("cores"),
};

function press(key) {
  KEYS[key]();
  panels.tooltip(null);
  redraw();
}

/** Whether the search field is as it was at the last Enter. */
let hasSearched = false;

addEventListener("keydown", (input) => {
  if (input.ctrlKey || input.metaKey || input.altKey) return;
  if (input.target.matches("#wanted, #position")) {
    if (input.key === "Escape") return input.target.blur();
    // After a search the field keeps the focus, for the next match, and passes on the keys that step.
    if (input.target.id !== "wanted" || !hasSearched || input.key.length === 1) return;
  }
  const key = input.key.length === 1 ? input.key.toLowerCase() : (input.shiftKey ? "Shift+" : "") + input.key;
  if (!Object.hasOwn(KEYS, key)) return;
  input.preventDefault();
  press(key);
});

addEventListener("click", ({ target }) => {
  const data = target.closest("[data-key], [data-view], [data-g], [data-event]")?.dataset ?? {};
  if (data.key) press(data.key);
  if (data.view) showView(data.view);
  if (data.g) follow(Number(data.g));
  if (data.event) goTo(Number(data.event));
});

// The fields.

byId("slider").max = byId("position").max = trace.length;
byId("slider").oninput = byId("position").onchange = ({ target }) => goTo(target.valueAsNumber - 1);

byId("wanted").oninput = byId("wanted").onpointerdown = ({ target }) => {
  hasSearched = false;
  target.setCustomValidity("");
};
byId("find").onsubmit = (submit) => {
  submit.preventDefault();
  const field = byId("wanted");
  const text = field.value.trim();
  if (!text) return follow(0);
  const event = search(history, text, hasSearched ? selection.event : NONE);
  if (event === NONE) {
    field.setCustomValidity("No goroutine, source line, lock or printed line fits this.");
    return field.reportValidity();
  }
  hasSearched = true;
  follow(history.goroutineOf(event));
  goTo(event);
  field.select();
};

byId("marks").append(...MARKS.map((mark, index) => {
  const events = history.marks[index];
  const shown = element("input", {
    type: "checkbox",
    checked: true,
    ariaLabel: `Show marks: ${mark.label}`,
    onchange: () => {
      selection.hiddenMarks[shown.checked ? "delete" : "add"](mark);
      redraw();
    },
  });
  const glyph = element("span", { style: `color: var(--${mark.id})` }, mark.glyph);
  const next = element("button", {
    id: `next-${mark.id}`,
    className: "link",
    title: "Go to the next one",
    disabled: events.length === 0,
    onclick: () => goTo(nextOf(events) ?? events[0]),
  }, glyph, ` ${mark.label} `, element("span", { className: "quiet" }, grouped(events.length)));
  return element("span", {}, shown, next);
}));

// The pointer on the timeline: a drag pans, the wheel zooms, and a click selects.

const DRAG_THRESHOLD = 4;
const { canvas, scroller } = timeline;
let drag = null;

canvas.onpointerdown = (input) => {
  if (input.button !== 0) return;
  canvas.setPointerCapture(input.pointerId);
  drag = { x: input.clientX, y: input.clientY, moved: false };
};

canvas.onpointermove = (input) => {
  const { clientX: x, clientY: y } = input;
  if (!drag) return panels.tooltip(timeline.inspect(input.offsetX, input.offsetY)?.lines, x, y);
  if (!drag.moved && Math.hypot(x - drag.x, y - drag.y) < DRAG_THRESHOLD) return;
  viewport.pan(drag.x - x);
  scroller.scrollTop += drag.y - y;
  drag = { x, y, moved: true };
  panels.tooltip(null);
  redraw();
};

canvas.onpointerup = (input) => {
  const found = drag && !drag.moved && timeline.inspect(input.offsetX, input.offsetY);
  drag = null;
  if (!found) return;
  follow(found.g);
  goTo(found.event);
};

canvas.onpointercancel = () => (drag = null);
canvas.onpointerleave = () => panels.tooltip(null);

canvas.addEventListener("wheel", (input) => {
  // Over the labels, the wheel scrolls the lanes.
  if (input.offsetX < GUTTER) return;
  input.preventDefault();
  const { deltaX, deltaY } = input;
  if (input.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) viewport.pan(deltaX || deltaY);
  else viewport.zoom(2 ** (-deltaY / 200), viewport.time(input.offsetX));
  panels.tooltip(null);
  redraw();
}, { passive: false });

scroller.onscroll = redraw;
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
new ResizeObserver(redraw).observe(scroller);
new ResizeObserver(() => panels.drawLog()).observe(byId("log"));

byId("notice").hidden = !trace.cutShort;
byId("notice").textContent = trace.cutShort;
showView("procs");
// The story begins when main is created.
goTo(Number.isFinite(eventInAddress()) ? eventInAddress() : (history.created[1] ?? 0));
byId("summary").textContent = [
  duration(viewport.end),
  counted(trace.length, "event"),
  counted(trace.ids.length - 1, "goroutine"),
].join(" · ");
