// The text around the timeline: the current event, its neighbours, and the queues just after it.

const LOG_ROW_HEIGHT = 22;
/** How much of a long list shows at its head and its tail while it is folded. */
const FOLDED = { head: 4, tail: 2 };
const FOLDED_WAITS = { head: 250, tail: 0 };
/** Each click unfolds this many more. */
const UNFOLDING = 2000;
const MOST_CALLS = 20;

const byId = (id) => document.getElementById(id);

/** Makes an element. `append` takes strings as text. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const cell = (className, ...children) => element("td", { className }, ...children);

class Panels {
  /** How many more than its folded form each list shows. */
  unfolded = new Map();

  constructor(history, selection) {
    Object.assign(this, { history, selection, trace: history.trace, times: new Times(history) });
    byId("times").replaceChildren(...this.times.summary().map(({ name, meaning, count, figures }) =>
      element("tr", {},
        element("th", { scope: "row", title: meaning }, name),
        ...[grouped(count), ...figures.map(duration)].map((text) => cell("figure", text)))));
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
    this.drawWaits();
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
    const times = [["Response", this.times.response], ["Turnaround", this.times.turnaround]]
      .filter(([, of]) => of.has(life.g)).map(([name, of]) => ` ${name} ${duration(of.get(life.g))}.`);
    byId("totals").textContent = `Spawned at ${file}:${line}. In all: ${totals.join(", ")}.${times.join("")}`;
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

    const moved = new Set(history.stolen.get(event) ?? [this.trace.g[event]]);
    for (const chip of byId("rows").querySelectorAll(".chip")) {
      chip.classList.toggle("moved", moved.has(Number(chip.dataset.g)));
    }
  }

  row(lane) {
    const { event } = this.selection;
    const [m, work] = [lane.partner.at(event), lane.work.at(event)];
    const core = this.history.threads[m]?.core.at(event);
    const heir = lane.heir?.at(event);
    const holder = m === NONE ? (heir === NONE ? "idle" : `given to M${heir}`) : `M${m}${core === NONE ? ", off the cores" : ` on core ${core}`}`;
    const running = work ? [this.chip(Work.g(work)), Work.inCall(work) ? " in a call" : ""] : [];
    for (const g of lane.loot ? this.history.contents(lane.loot, event) : []) running.push(this.chip(g), " stolen");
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
    return this.folded(queue, goroutines, FOLDED, (g) => this.chip(g, `G${this.trace.ids[g]}`));
  }

  drawWaits() {
    const { history, trace } = this;
    const { event } = this.selection;
    const holders = new Map();
    const holdersOf = (lock) => holders.get(lock) ?? holders.set(lock, history.locks.holders(lock, event)).get(lock);
    const row = (park) => {
      const place = trace.placeOf(park);
      const isLock = trace.a[park] && trace.kindOf(park).variety !== "join";
      return element("tr", {},
        cell("who", this.chip(trace.g[park])),
        cell("what", ...this.nodes(awaited(history, park))),
        cell("where", place ? lineOf(place) : ""),
        cell("since", instant(trace.time[park], 1e6, 1e3)),
        cell("held", ...this.nodes(isLock ? listed(holdersOf(trace.a[park]), 4) : [])));
    };
    const parks = history.waiting(event);
    const parts = this.folded(history.parks, parks, FOLDED_WAITS, row);
    byId("waits").hidden = parks.length === 0;
    byId("waiters").replaceChildren(...parts.filter((part) => part.matches("tr")));
    byId("more-waiters").replaceChildren(...parts.filter((part) => !part.matches("tr")));
  }

  /** The nodes for the `items` of a `list`, with links that unfold and fold it. */
  folded(list, items, { head, tail }, node) {
    const more = this.unfolded.get(list) ?? 0;
    const link = (text, count) => element("button", {
      className: "link quiet",
      onclick: () => {
        this.unfolded.set(list, count);
        this.draw();
      },
    }, text);
    const hidden = items.length - head - more - tail;
    const fold = more > 0 ? [link("fold", 0)] : [];
    if (hidden <= 1) return [...items.map(node), ...fold];
    const [first, last] = [items.slice(0, head + more), items.slice(items.length - tail)];
    return [...first.map(node), link(`${grouped(hidden)} more`, more + UNFOLDING), ...last.map(node), ...fold];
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
