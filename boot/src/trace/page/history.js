// Plays the events once and notes when each thing changed. The state after any event is then a
// search away, so stepping back costs no more than stepping on.

/** A value that changes at some events. */
class Track {
  constructor(initial) {
    this.initial = initial;
    this.latest = initial;
    this.events = [];
    this.values = [];
  }

  set(event, value) {
    if (value === this.latest) return;
    this.latest = value;
    this.events.push(event);
    this.values.push(value);
  }

  /** The value just after `event`. */
  at(event) {
    return this.values[lastAtMost(this.events, event)] ?? this.initial;
  }
}

/** A run queue, as the `Enqueue` events that put goroutines at its head and at its tail. */
class RunQueue {
  atHead = [];
  atTail = [];
  length = new Track(0);
}

/** What an M is doing, packed in one number: a goroutine and two flags. 0 is no goroutine. */
const Work = {
  of: (g, inCall, offCore) => (g ? g * 4 + (inCall ? 1 : 0) + (offCore ? 2 : 0) : 0),
  g: (work) => work >> 2,
  inCall: (work) => (work & 1) !== 0,
  offCore: (work) => (work & 2) !== 0,
};

/** The events that the timeline marks. Each `id` is also a colour in the style sheet. */
const MARKS = [
  { id: "preempt", label: "preemption", glyph: "▼", kinds: /^Stop (?!Yielded)/ },
  { id: "steal", label: "steal", glyph: "◆", kinds: /^Steal / },
  { id: "overflow", label: "overflow", glyph: "▲", kinds: /^Overflow / },
  { id: "handoff", label: "hand-off", glyph: "■", kinds: /^ProcStop (Retaken|Blocked)/ },
  { id: "wake", label: "goroutine woken", glyph: "●", kinds: /^Ready / },
  { id: "start", label: "M woken", glyph: "○", kinds: /^Wake / },
];

/** The past of one P, M or core. */
class Lane {
  work = new Track(0);
  /** The M of a P or a core, or the P of an M. */
  partner = new Track(NONE);
  marks = MARKS.map(() => []);

  constructor(label, partnerPrefix) {
    this.label = label;
    this.partnerPrefix = partnerPrefix;
  }
}

class ProcLane extends Lane {
  runnext = new RunQueue();
  queue = new RunQueue();

  constructor(p) {
    super(`P${p}`, "M");
    this.p = p;
  }
}

class ThreadLane extends Lane {
  core = new Track(NONE);
  g = 0;
  inCall = false;

  constructor(m) {
    super(`M${m}`, "P");
    this.m = m;
  }
}

/** A goroutine's state after one of its events. */
function stateAfter({ name, variety }) {
  switch (name) {
    case "Run": case "Name": return "running";
    case "SyscallEnter": return "in a call";
    case "SyscallExit": return variety === "Queued" ? "runnable" : "running";
    case "Park": return variety;
    case "Exit": return "ended";
    default: return "runnable";
  }
}

class History {
  procs = [];
  threads = [];
  cores = [];
  gomaxprocs = new Track(0);
  /** The global queue. In the view of Ps, its lane also takes the marks of events with no P. */
  global = Object.assign(new Lane("Global"), { queue: new RunQueue() });
  marks = MARKS.map(() => []);

  constructor(trace) {
    this.trace = trace;
    /** For each goroutine, its `Create` event and its last event. */
    this.created = new Int32Array(trace.ids.length).fill(NONE);
    this.last = new Int32Array(trace.ids.length).fill(NONE);
    /** For each event, the one before it of the same goroutine. */
    this.previous = new Int32Array(trace.length).fill(NONE);
    /** For each `Enqueue`, the event at which the goroutine left that queue. */
    this.dequeued = new Int32Array(trace.length).fill(trace.length);

    const markOfKind = trace.kinds.map((kind) =>
      MARKS.findIndex((mark) => kind && mark.kinds.test(`${kind.name} ${kind.variety}`)));
    for (let event = 0; event < trace.length; event++) {
      if (trace.g[event]) this.playGoroutine(event);
      this.playThread(event);
      const mark = markOfKind[trace.kind[event]];
      if (mark !== NONE) this.addMark(event, mark);
    }
  }

  proc(p) {
    return (this.procs[p] ??= new ProcLane(p));
  }

  thread(m) {
    return (this.threads[m] ??= new ThreadLane(m));
  }

  core(core) {
    return (this.cores[core] ??= new Lane(`Core ${core}`, "M"));
  }

  /** The queue that an event puts its goroutine in, if it is an `Enqueue`. */
  queueOf(event) {
    const { name, variety } = this.trace.kindOf(event);
    if (name !== "Enqueue") return null;
    if (variety === "Next") return this.proc(this.trace.a[event]).runnext;
    return variety === "Local" ? this.proc(this.trace.a[event]).queue : this.global.queue;
  }

  playGoroutine(event) {
    const g = this.trace.g[event];
    const { name, variety } = this.trace.kindOf(event);
    const previous = (this.previous[event] = this.last[g]);
    this.last[g] = event;
    if (name === "Create") this.created[g] = event;

    const from = previous === NONE ? null : this.queueOf(previous);
    if (from) {
      this.dequeued[previous] = event;
      from.length.set(event, from.length.latest - 1);
    }
    const to = this.queueOf(event);
    if (to) {
      (variety === "GlobalFront" ? to.atHead : to.atTail).push(event);
      to.length.set(event, to.length.latest + 1);
    }
  }

  playThread(event) {
    const { trace } = this;
    const { name, variety } = trace.kindOf(event);
    if (name === "Procs") {
      this.gomaxprocs.set(event, trace.a[event]);
      for (let p = 0; p < trace.a[event]; p++) this.proc(p);
    }
    const m = name === "ProcStop" ? trace.b[event] : trace.m[event];
    if (m === NONE) return;
    const thread = this.thread(m);
    switch (name) {
      case "CoreEnter":
        return this.attach(event, thread, thread.core, this.core(trace.core[event]), trace.core[event]);
      case "CoreLeave":
        return this.detach(event, thread, thread.core, this.core(trace.core[event]));
      case "ProcStart":
        return this.attach(event, thread, thread.partner, this.proc(trace.a[event]), trace.a[event]);
      case "ProcStop":
        return this.detach(event, thread, thread.partner, this.proc(trace.a[event]));
      case "Run":
      case "SyscallEnter":
      case "SyscallExit":
        thread.g = variety === "Queued" ? 0 : trace.g[event];
        thread.inCall = name === "SyscallEnter";
        return this.showWork(event, thread);
      case "Stop":
      case "Park":
      case "Exit":
        thread.g = 0;
        return this.showWork(event, thread);
    }
  }

  /** Puts an M on the lane of a P or a core. `link` is the M's own track of that `number`. */
  attach(event, thread, link, lane, number) {
    link.set(event, number);
    lane.partner.set(event, thread.m);
    this.showWork(event, thread);
  }

  detach(event, thread, link, lane) {
    // A P can be removed before its M has begun to use it.
    if (lane.partner.latest !== thread.m) return;
    link.set(event, NONE);
    lane.partner.set(event, NONE);
    lane.work.set(event, 0);
    this.showWork(event, thread);
  }

  showWork(event, thread) {
    const [p, core] = [thread.partner.latest, thread.core.latest];
    const work = Work.of(thread.g, thread.inCall, core === NONE);
    thread.work.set(event, work);
    if (p !== NONE) this.procs[p].work.set(event, work);
    if (core !== NONE) this.cores[core].work.set(event, work);
  }

  addMark(event, mark) {
    const { trace } = this;
    const p = trace.kindOf(event).name === "ProcStop" ? trace.a[event] : trace.p[event];
    this.marks[mark].push(event);
    this.core(trace.core[event]).marks[mark].push(event);
    (p === NONE ? this.global : this.proc(p)).marks[mark].push(event);
    if (trace.m[event] !== NONE) this.thread(trace.m[event]).marks[mark].push(event);
  }

  /** The goroutines in `queue` just after `event`, head first. */
  contents(queue, event) {
    const length = queue.length.at(event);
    const found = [];
    const collect = (entries) => {
      for (let i = lastAtMost(entries, event); i >= 0 && found.length < length; i--) {
        if (this.dequeued[entries[i]] > event) found.push(this.trace.g[entries[i]]);
      }
    };
    collect(queue.atHead);
    const head = found.length;
    collect(queue.atTail);
    return found.slice(0, head).concat(found.slice(head).reverse());
  }

  /** The goroutine that an event is about, or else the one on its M. 0 if there is neither. */
  goroutineOf(event) {
    return this.trace.g[event] || Work.g(this.threads[this.trace.m[event]]?.work.at(event) ?? 0);
  }

  /** A goroutine's name, file and line. */
  site(g) {
    return this.trace.sites[this.trace.b[this.created[g]]] ?? { name: "", file: "?", line: 0 };
  }

  /** One goroutine's events, its states, and the nanoseconds that it spent in each. */
  life(g) {
    const { trace } = this;
    const events = [];
    for (let event = this.last[g]; event !== NONE; event = this.previous[event]) events.push(event);
    events.reverse();
    const states = new Track("not created yet");
    const totals = new Map();
    events.forEach((event, i) => {
      const state = stateAfter(trace.kindOf(event));
      states.set(event, state);
      const spent = trace.time[events[i + 1] ?? trace.length - 1] - trace.time[event];
      if (state !== "ended") totals.set(state, (totals.get(state) ?? 0) + spent);
    });
    return { g, events, states, totals };
  }

  /** The goroutine with this id, or else the next after `after` with this in its name. 0 if none. */
  find(text, after) {
    const { ids, sites, b } = this.trace;
    const byId = /^g?\d+$/i.test(text) ? ids.indexOf(Number(text.replace(/^g/i, ""))) : 0;
    if (byId > 0) return byId;
    const matches = sites.map((site) => site?.name.toLowerCase().includes(text.toLowerCase()));
    for (let step = 1; step <= ids.length; step++) {
      const g = (after + step) % ids.length;
      if (matches[b[this.created[g]]]) return g;
    }
    return 0;
  }
}
