// The text around the timeline: the current event, its neighbours, and the queues just after it.

const LOG_ROW_HEIGHT = 22;
/** How much of a long queue shows at its head and its tail, folded and unfolded. */
const FOLDED = { head: 4, tail: 2 };
const UNFOLDED = { head: 256, tail: 256 };
const MOST_CALLS = 20;

const byId = (id) => document.getElementById(id);

/** Makes an element. `append` takes strings as text. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

class Panels {
  unfolded = new Set();

  constructor(history, selection) {
    Object.assign(this, { history, selection, trace: history.trace });
  }

  /** A goroutine as a button that follows it. */
  chip(g, text = nameOf(this.history, g)) {
    const chip = element("button", { className: "chip", title: nameOf(this.history, g) }, text);
    chip.dataset.g = g;
    chip.style.background = colourOf(this.history, g);
    return chip;
  }

  nodes(phrase) {
    return phrase.map((part) => (typeof part === "string" ? part : this.chip(part.g)));
  }

  draw() {
    const { event } = this.selection;
    const { what, why } = describe(this.history, event);
    byId("sentence").replaceChildren(...this.nodes(what));
    byId("reason").textContent = why;
    byId("slider").value = byId("position").value = event + 1;
    this.drawLog();
    this.drawFollowed();
    this.drawQueues();
  }

  drawLog() {
    const { history, trace } = this;
    const current = this.selection.event;
    const count = clamp(Math.floor(byId("log").clientHeight / LOG_ROW_HEIGHT), 1, trace.length);
    const first = clamp(current - (count >> 1), 0, trace.length - count);
    byId("log").replaceChildren(...Array.from({ length: count }, (_, i) => {
      const event = first + i;
      const time = element("time", {}, instant(trace.time[event], 1e6, 100));
      const row = element("li", {}, time, ...this.nodes(describe(history, event).what));
      row.dataset.event = event;
      if (event === current) row.ariaCurrent = "step";
      return row;
    }));
  }

  drawFollowed() {
    const { life, event } = this.selection;
    byId("followed").hidden = !life;
    if (!life) return;
    const { file, line } = this.history.site(life.g);
    const totals = [...life.totals].map(([state, time]) => `${state} ${duration(time)}`);
    byId("identity").replaceChildren(...this.nodes(phrase`Following ${{ g: life.g }}, now: ${life.states.at(event)}`));
    byId("totals").textContent = `Spawned at ${file}:${line}. In all: ${totals.join(", ")}.`;
  }

  drawQueues() {
    const { history } = this;
    const { event } = this.selection;
    // A removed P stays in the table until it has been emptied.
    const procs = history.procs.filter((lane) =>
      lane.p < history.gomaxprocs.at(event) || lane.partner.at(event) !== NONE ||
      lane.queue.length.at(event) + lane.runnext.length.at(event) > 0);
    byId("rows").replaceChildren(...[history.global, ...procs].map((lane) => this.row(lane)));

    const alone = history.threads.filter((thread) =>
      Work.inCall(thread.work.at(event)) && thread.partner.at(event) === NONE);
    const calls = alone.slice(0, MOST_CALLS).flatMap((thread, i) =>
      phrase`${i ? ", " : "In a call, without a P: "}${{ g: Work.g(thread.work.at(event)) }} on ${thread.label}`);
    if (alone.length > MOST_CALLS) calls.push(` and ${grouped(alone.length - MOST_CALLS)} more`);
    byId("calls").replaceChildren(...this.nodes(calls));

    for (const chip of byId("queues").querySelectorAll(`[data-g="${this.trace.g[event]}"]`)) {
      chip.classList.add("moved");
    }
  }

  row(lane) {
    const { event } = this.selection;
    const [m, work] = [lane.partner.at(event), lane.work.at(event)];
    const core = this.history.threads[m]?.core.at(event);
    const holder = m === NONE ? "idle" : `M${m}${core === NONE ? ", off the cores" : ` on core ${core}`}`;
    const running = work ? [this.chip(Work.g(work)), Work.inCall(work) ? " in a call" : ""] : [];
    const cell = (className, ...children) => element("td", { className }, ...children);
    return element("tr", {},
      element("th", { scope: "row" }, lane.label),
      cell("holder", lane.runnext ? holder : ""),
      cell("running", ...running),
      cell("next", ...(lane.runnext ? this.queue(lane.runnext) : [])),
      cell("length", grouped(lane.queue.length.at(event))),
      cell("queue", ...this.queue(lane.queue)));
  }

  queue(queue) {
    const goroutines = this.history.contents(queue, this.selection.event);
    const chips = (some) => some.map((g) => this.chip(g, `G${this.trace.ids[g]}`));
    const unfolded = this.unfolded.has(queue);
    const { head, tail } = unfolded ? UNFOLDED : FOLDED;
    const toggle = (text) => element("button", {
      className: "link quiet",
      onclick: () => {
        if (!this.unfolded.delete(queue)) this.unfolded.add(queue);
        this.drawQueues();
      },
    }, text);
    const hidden = goroutines.length - head - tail;
    if (hidden <= 1) return [...chips(goroutines), ...(unfolded ? [toggle("fold")] : [])];
    return [...chips(goroutines.slice(0, head)), toggle(`${grouped(hidden)} more`), ...chips(goroutines.slice(-tail))];
  }

  /** Shows `lines` beside the pointer, or nothing if there are none. */
  tooltip(lines, x, y) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !lines;
    if (!lines) return;
    tooltip.replaceChildren(...lines.map((line) => element("p", {}, ...this.nodes(line))));
    tooltip.style.left = `${clamp(x + 14, 0, innerWidth - tooltip.offsetWidth - 8)}px`;
    tooltip.style.top = `${clamp(y + 16, 0, innerHeight - tooltip.offsetHeight - 8)}px`;
  }
}
