// The stretch of time on the screen, and how to visit only as much of a track as shows in it.

/** The width of the lanes' labels, and the margin on the other side. */
const GUTTER = 68;
const MARGIN = 12;
const SHORTEST_SPAN = 20;

class Viewport {
  /** The width of the canvas, in CSS pixels. */
  width = 1000;

  constructor(trace) {
    this.trace = trace;
    this.end = trace.time[trace.length - 1];
    // A little room at the end shows what was still running.
    this.whole = Math.max(this.end * 1.005, SHORTEST_SPAN);
    this.fit();
  }

  fit() {
    this.show(0, this.whole);
  }

  get right() {
    return this.width - MARGIN;
  }

  /** Nanoseconds in a pixel. */
  get scale() {
    return this.span / (this.right - GUTTER);
  }

  x(time) {
    return GUTTER + (time - this.start) / this.scale;
  }

  xOfEvent(event) {
    return this.x(this.trace.time[event] ?? this.whole);
  }

  time(x) {
    return this.start + (x - GUTTER) * this.scale;
  }

  /** The last event at or before `x`. */
  eventAt(x) {
    return lastAtMost(this.trace.time, this.time(x));
  }

  show(start, span) {
    this.span = span;
    this.start = clamp(start, 0, this.whole - span);
  }

  /** Magnifies by `factor`, keeping `time` where it is on the screen. */
  zoom(factor, time) {
    const span = clamp(this.span / factor, SHORTEST_SPAN, this.whole);
    this.show(time - ((time - this.start) * span) / this.span, span);
  }

  pan(pixels) {
    this.show(this.start + pixels * this.scale, this.span);
  }

  contains(time) {
    return time >= this.start && time <= this.start + this.span;
  }

  reveal(time) {
    if (!this.contains(time)) this.show(time - this.span / 2, this.span);
  }

  /**
   * Calls `draw(value, x, width)` for the stretches of `track` that are not `blank`. A stretch is
   * at least a pixel wide and hides those behind it, so the work is bounded by the screen's width.
   */
  eachStretch(track, blank, draw) {
    const { events, values } = track;
    let index = Math.max(0, lastAtMost(events, this.eventAt(GUTTER)));
    while (index < events.length) {
      if (values[index] === blank) {
        index++;
        continue;
      }
      const from = Math.max(GUTTER, Math.floor(this.xOfEvent(events[index])));
      if (from >= this.right) return;
      const end = Math.floor(this.xOfEvent(events[index + 1] ?? this.trace.length));
      const to = clamp(end, from + 1, this.right);
      draw(values[index], from, to - from);
      index = Math.max(index + 1, lastAtMost(events, this.eventAt(to)));
    }
  }

  /** Calls `draw(event, x)` for those of `events` that show, leaving `gap` pixels between them. */
  eachEvent(events, gap, draw) {
    let index = lastAtMost(events, this.eventAt(GUTTER - 0.5)) + 1;
    while (index < events.length) {
      const x = this.xOfEvent(events[index]);
      if (x > this.right) return;
      draw(events[index], x, index);
      index = Math.max(index, lastAtMost(events, this.eventAt(x + gap))) + 1;
    }
  }

  /** Round times for the axis, about `pixels` apart, and the step between them. */
  ticks(pixels) {
    const least = Math.max(1, pixels * this.scale);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    const times = [];
    for (let time = Math.ceil(this.start / step) * step; this.contains(time); time += step) {
      times.push(time);
    }
    return { step, times };
  }
}
