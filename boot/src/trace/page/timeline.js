// Draws the lanes, and says what lies under the pointer.

const AXIS_HEIGHT = 24;
const FOLLOW_HEIGHT = 28;
/** The axis and the followed goroutine stay put while the lanes scroll under them. */
const PINNED_HEIGHT = AXIS_HEIGHT + FOLLOW_HEIGHT;
/** A lane's three rows, from the top: marks over the queue's length, goroutines, the partner. */
const MARK_ROW = { top: 2, height: 15 };
const WORK_ROW = { top: 17, height: 20 };
const PARTNER_ROW = { top: 38, height: 12 };
const LANE_HEIGHT = 53;
const GLOBAL_HEIGHT = 36;
const MARK_GAP = 9;
/** Lines between lanes are drawn only while they are few enough to read. */
const MOST_LINES = 60;

class Timeline {
  constructor(history, viewport, selection) {
    Object.assign(this, { history, viewport, selection, trace: history.trace });
    this.scroller = document.getElementById("scroller");
    this.canvas = document.getElementById("canvas");
    this.context = this.canvas.getContext("2d");
    this.hatching = hatching(this.context);
  }

  /** Places the lanes of the chosen view. */
  arrange() {
    const { history, selection } = this;
    const lanes = history[selection.view].filter(Boolean);
    if (selection.view === "procs") lanes.unshift(history.global);
    this.tops = new Map();
    let top = PINNED_HEIGHT;
    for (const lane of lanes) {
      this.tops.set(lane, top);
      top += this.heightOf(lane);
    }
    document.getElementById("extent").style.height = `${top}px`;
  }

  heightOf(lane) {
    return lane === this.history.global ? GLOBAL_HEIGHT : LANE_HEIGHT;
  }

  topOf(lane) {
    return this.tops.get(lane) - this.scroller.scrollTop;
  }

  /** The lane, in the chosen view, on which an event happened. */
  laneOf(event) {
    const { view } = this.selection;
    const column = { procs: "p", threads: "m", cores: "core" }[view];
    return this.history[view][this.trace[column][event]];
  }

  /** Scrolls the lane of an event into view. */
  reveal(event) {
    const lane = this.laneOf(event);
    if (!lane) return;
    const { scroller } = this;
    const top = this.tops.get(lane);
    scroller.scrollTop = clamp(scroller.scrollTop, top + this.heightOf(lane) - scroller.clientHeight, top - PINNED_HEIGHT);
  }

  draw() {
    const { canvas, context, viewport } = this;
    viewport.width = this.scroller.clientWidth;
    this.height = this.scroller.clientHeight;
    canvas.style.height = `${this.height}px`;
    canvas.width = viewport.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    const style = getComputedStyle(canvas);
    const colours = {};
    this.colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));

    const ticks = viewport.ticks(120);
    for (const time of ticks.times) this.box("line", Math.floor(viewport.x(time)), 0, 1, this.height);
    const lanes = [...this.tops.keys()].filter((lane) =>
      this.topOf(lane) < this.height && this.topOf(lane) > 0);
    for (const lane of lanes) this.drawLane(lane);
    this.drawSteals();
    this.drawMoves();
    for (const lane of lanes) this.drawMarks(lane);
    this.drawPinned(ticks);
    this.drawCursor();
  }

  box(colour, x, y, width, height) {
    this.context.fillStyle = this.colour(colour);
    this.context.fillRect(x, y, width, height);
  }

  text(text, x, y, colour, font = "11px") {
    this.context.font = `${font} system-ui, sans-serif`;
    this.context.fillStyle = colour;
    this.context.fillText(text, x, y);
  }

  /** Writes the first of `choices` that fits in a bar. */
  caption(choices, x, y, width, colour, font = "11px") {
    if (width < 22) return;
    this.context.font = `${font} system-ui, sans-serif`;
    const fitting = choices().find((text) => this.context.measureText(text).width <= width - 7);
    if (fitting) this.text(fitting, x + 4, y + 0.5, colour, font);
  }

  drawLane(lane) {
    const { history, viewport } = this;
    const [top, height] = [this.topOf(lane), this.heightOf(lane)];
    this.box("line", 0, top + height - 1, viewport.width, 1);
    this.text(lane.label, 12, top + height / 2, this.colour("ink"), "600 12px");

    if (lane instanceof ProcLane) {
      viewport.eachStretch(history.gomaxprocs, 0, (count, x, width) => {
        if (lane.p < count) return;
        this.box("page", x, top, width, height - 1);
        this.caption(() => [`GOMAXPROCS is ${count}`], x, top + height / 2, width, this.colour("quiet"));
      });
    }
    if (lane.queue) {
      const [bottom, tallest] = lane === history.global
        ? [top + height - 1, height - 4] : [top + WORK_ROW.top, MARK_ROW.height];
      lane.longest ??= lane.queue.length.values.reduce((a, b) => Math.max(a, b), 8);
      viewport.eachStretch(lane.queue.length, 0, (length, x, width) => {
        const bar = Math.max(2, (tallest * length) / lane.longest);
        this.box("depth", x, bottom - bar, width, bar);
      });
    }
    viewport.eachStretch(lane.work, 0, (work, x, width) => this.drawWork(work, x, top + WORK_ROW.top, width));
    viewport.eachStretch(lane.partner, NONE, (partner, x, width) => {
      const y = top + PARTNER_ROW.top;
      this.box("strip", x, y, width > 3 ? width - 1 : width, PARTNER_ROW.height);
      const label = () => [lane.partnerPrefix + partner];
      this.caption(label, x, y + PARTNER_ROW.height / 2, width, this.colour("quiet"), "9.5px");
    });
  }

  drawWork(work, x, y, width) {
    const { context, history } = this;
    const { height } = WORK_ROW;
    const g = Work.g(work);
    const { life } = this.selection;
    const strength = life && life.g !== g ? 0.3 : 1;
    const drawn = width > 3 ? width - 1 : width;
    context.fillStyle = colourOf(history, g);
    if (Work.offCore(work)) {
      context.globalAlpha = strength;
      context.fillRect(x, y + height - 4, drawn, 4);
    }
    context.globalAlpha = strength * (Work.offCore(work) ? 0.35 : 1);
    context.fillRect(x, y, drawn, height);
    if (Work.inCall(work)) {
      context.fillStyle = this.hatching;
      context.fillRect(x, y, drawn, height);
    }
    const ink = context.globalAlpha < 1 ? this.colour("quiet") : "#14161b";
    context.globalAlpha = 1;
    this.caption(() => [nameOf(history, g), `G${this.trace.ids[g]}`], x, y + height / 2, width, ink);
  }

  drawMarks(lane) {
    const y = this.topOf(lane) + MARK_ROW.top + MARK_ROW.height / 2;
    // The commonest kinds come last in the list, and must not cover the others.
    for (const [index, mark] of [...MARKS.entries()].reverse()) {
      if (this.selection.hiddenMarks.has(mark)) continue;
      this.viewport.eachEvent(lane.marks[index], MARK_GAP, (_, x) => drawGlyph(this.context, mark, x, y, this.colour(mark.id)));
    }
  }

  /** Draws each `[x1, lane1, x2, lane2]` from one lane's goroutine row to the other's. */
  drawLines(lines, colour) {
    const { context, viewport } = this;
    if (lines.length > MOST_LINES) return;
    const y = (lane) => this.topOf(lane) + WORK_ROW.top + WORK_ROW.height / 2;
    context.save();
    context.beginPath();
    context.rect(GUTTER - 3, 0, viewport.width, this.height);
    context.clip();
    context.strokeStyle = context.fillStyle = this.colour(colour);
    for (const [x1, from, x2, to] of lines) {
      context.beginPath();
      context.moveTo(x1, y(from));
      context.lineTo(x2, y(to));
      context.stroke();
      context.beginPath();
      context.arc(x1, y(from), 2, 0, 2 * Math.PI);
      context.fill();
    }
    context.restore();
  }

  /** A line from each victim to its thief. */
  drawSteals() {
    const index = MARKS.findIndex((mark) => mark.id === "steal");
    if (this.selection.view !== "procs" || this.selection.hiddenMarks.has(MARKS[index])) return;
    const lines = [];
    this.viewport.eachEvent(this.history.marks[index], 1, (event, x) => {
      lines.push([x, this.history.procs[this.trace.a[event]], x, this.laneOf(event)]);
    });
    this.drawLines(lines, "steal");
  }

  /** A line wherever the followed goroutine stops on one lane and goes on in another. */
  drawMoves() {
    const { life } = this.selection;
    if (!life) return;
    const lines = [];
    const { events, values } = life.states;
    this.viewport.eachEvent(events, 0.5, (event, x, index) => {
      const left = values.lastIndexOf("running", index - 1) + 1;
      if (values[index] !== "running" || left === 0) return;
      const [from, to] = [this.laneOf(events[left]), this.laneOf(event)];
      if (from && to && from !== to) lines.push([this.viewport.xOfEvent(events[left]), from, x, to]);
    });
    this.drawLines(lines, "ink");
  }

  drawPinned({ step, times }) {
    const { context, history, viewport } = this;
    const quiet = this.colour("quiet");
    this.box("card", 0, 0, viewport.width, PINNED_HEIGHT);
    for (const y of [AXIS_HEIGHT, PINNED_HEIGHT]) this.box("line", 0, y - 1, viewport.width, 1);
    for (const time of times) {
      const x = Math.floor(viewport.x(time));
      this.box("line", x, 6, 1, AXIS_HEIGHT - 6);
      this.text(instant(time, times.at(-1), step), x + 5, AXIS_HEIGHT / 2 + 1, quiet);
    }

    const { life } = this.selection;
    const middle = AXIS_HEIGHT + FOLLOW_HEIGHT / 2;
    if (!life) return this.text("Click a goroutine to follow it here.", GUTTER + 8, middle, quiet);
    this.text(`G${this.trace.ids[life.g]}`, 12, middle, this.colour("accent"), "600 12px");
    viewport.eachStretch(life.states, "ended", (state, x, width) => {
      const onThread = state === "running" || state === "in a call";
      const fills = [onThread ? colourOf(history, life.g) : this.colour(state === "runnable" ? state : "waiting")];
      if (state === "in a call") fills.push(this.hatching);
      const height = onThread ? WORK_ROW.height : 14;
      for (const fill of fills) {
        context.fillStyle = fill;
        context.fillRect(x, middle - height / 2, width, height);
      }
      this.caption(() => [state], x, middle, width, "#14161b", "10.5px");
    });
  }

  drawCursor() {
    const time = this.trace.time[this.selection.event];
    if (!this.viewport.contains(time)) return;
    const x = Math.floor(this.viewport.x(time));
    this.box("accent", x - 0.25, AXIS_HEIGHT - 5, 1.5, this.height);
    this.box("accent", x - 3, AXIS_HEIGHT - 6, 7, 5);
  }

  /** What is at a point: the `event` that a click goes to, a goroutine `g`, and `lines` of detail. */
  inspect(x, y) {
    const { history, viewport } = this;
    if (x < GUTTER - MARK_GAP / 2) return null;
    const event = Math.max(0, viewport.eventAt(x));
    const { life } = this.selection;
    if (y < PINNED_HEIGHT) {
      const stretch = life && y >= AXIS_HEIGHT && this.stretchAt(life.states, "ended", x);
      if (!stretch) return { event, g: life?.g };
      return { event, g: life.g, lines: [phrase`${{ g: life.g }} ${stretch.value} for ${stretch.length}`, ...stretch.ends] };
    }
    const lane = [...this.tops.keys()].findLast((lane) => this.topOf(lane) <= y);
    const depth = y - this.topOf(lane);
    if (depth < WORK_ROW.top || lane === history.global) {
      const mark = this.markAt(lane, x);
      if (mark !== undefined) {
        const { what, why } = describe(history, mark);
        return { event: mark, g: life?.g, lines: [what, [why]] };
      }
      const queued = lane.queue && counted(lane.queue.length.at(event), "goroutine");
      return { event, lines: queued && [phrase`${lane.label} queue: ${queued}`] };
    }
    if (depth >= PARTNER_ROW.top) {
      const stretch = this.stretchAt(lane.partner, NONE, x);
      if (!stretch) return { event };
      const heading = phrase`${lane.label} with ${lane.partnerPrefix}${stretch.value} for ${stretch.length}`;
      return { event, lines: [heading, ...stretch.ends] };
    }
    const stretch = this.stretchAt(lane.work, 0, x);
    if (!stretch) return { event };
    const g = Work.g(stretch.value);
    const { file, line } = history.site(g);
    const doing = Work.inCall(stretch.value) ? "in a call" : "running";
    const offCore = Work.offCore(stretch.value) ? ", with its M off the cores" : "";
    const heading = phrase`${{ g }} ${doing} on ${lane.label} for ${stretch.length}${offCore}`;
    const lines = [heading, ...stretch.ends, phrase`Spawned at ${file}:${line}`];
    return { event: Math.max(event, stretch.first), g, lines };
  }

  /** The stretch of `track` at `x`, or one so short that it only shows there by being a pixel wide. */
  stretchAt(track, blank, x) {
    const { history, trace, viewport } = this;
    const [least, exact, most] = [-1, 0, 1].map((dx) => lastAtMost(track.events, viewport.eventAt(x + dx)));
    const index = [exact, exact + 1, exact - 1].find((index) =>
      index >= Math.max(0, least) && index <= most && track.values[index] !== blank);
    if (index === undefined) return null;
    const [first, last] = [track.events[index], track.events[index + 1]];
    return {
      first,
      value: track.values[index],
      length: duration((trace.time[last] ?? viewport.end) - trace.time[first]),
      ends: [
        phrase`From: ${describe(history, first).what}`,
        phrase`Until: ${last === undefined ? "the end of the trace." : describe(history, last).what}`,
      ],
    };
  }

  /** The nearest mark to `x` that is drawn on `lane`. The rarer kind wins a tie. */
  markAt(lane, x) {
    let nearest;
    let least = MARK_GAP / 2 + 1;
    MARKS.forEach((mark, index) => {
      if (this.selection.hiddenMarks.has(mark)) return;
      this.viewport.eachEvent(lane.marks[index], MARK_GAP, (event, at) => {
        if (Math.abs(at - x) < least - 1) [nearest, least] = [event, Math.abs(at - x)];
      });
    });
    return nearest;
  }
}

/** Draws a mark as a shape, which unlike a character looks the same in every font. */
function drawGlyph(context, { glyph }, x, y, colour) {
  const corners = {
    "▼": [[-4.5, -4], [4.5, -4], [0, 4.5]],
    "▲": [[-5, 4], [5, 4], [0, -5]],
    "◆": [[0, -5], [5, 0], [0, 5], [-5, 0]],
    "■": [[-4, -4], [4, -4], [4, 4], [-4, 4]],
  }[glyph];
  context.fillStyle = context.strokeStyle = colour;
  context.beginPath();
  if (corners) corners.forEach(([dx, dy]) => context.lineTo(x + dx, y + dy));
  else context.arc(x, y, 2.75, 0, 2 * Math.PI);
  if (glyph === "○") context.stroke();
  else context.fill();
}

/** The stripes that lie over a goroutine in a blocking call. */
function hatching(context) {
  const tile = new OffscreenCanvas(7, 7);
  const pen = tile.getContext("2d");
  pen.strokeStyle = "#ffffffb0";
  pen.lineWidth = 1.5;
  for (const shift of [-7, 0, 7]) {
    pen.moveTo(shift - 1, 8);
    pen.lineTo(shift + 8, -1);
  }
  pen.stroke();
  return context.createPattern(tile, "repeat");
}
