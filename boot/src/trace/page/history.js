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

/**
 * A run queue, as the stays that began at its head and at its tail. A stay goes by the event that tells
 * of it. It begins there too, except that all the goroutines of a steal move at once.
 */
class RunQueue {
  atHead = { stays: [], starts: [] };
  atTail = { stays: [], starts: [] };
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
  /** The goroutine that it has stolen to run, until it does. */
  loot = new RunQueue();
  /** The M that it has been given to, until that starts. */
  heir = new Track(NONE);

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

/** What a running goroutine does, without a change in its state. */
const DEEDS = ["Name", "Use", "Print", "Panic"];

/** A goroutine's state after any other of its events. */
function stateAfter({ name, variety }) {
  switch (name) {
    case "Run": return "running";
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
  /** The global queue, or what a policy holds. In the view of Ps, its lane also takes the marks of events with no P. */
  global = Object.assign(new Lane("Global"), { queue: new RunQueue() });
  marks = MARKS.map(() => []);
  /** Each steal's goroutines. */
  stolen = new Map();
  /** The `Enqueue` events that a steal has brought forward. */
  movedEarly = new Set();
  /** Each `Enqueue` that has pushed a goroutine out of runnext, with that goroutine. */
  pushedOut = new Map();
  parks = [];
  panics = [];

  constructor(trace) {
    this.trace = trace;
    /** For each goroutine, its `Create` event and its last event. */
    this.created = new Int32Array(trace.ids.length).fill(NONE);
    this.last = new Int32Array(trace.ids.length).fill(NONE);
    /** For each event, the one before it of the same goroutine. */
    this.previous = new Int32Array(trace.length).fill(NONE);
    /** For each goroutine, the latest event that changed its state, and the same before each event. */
    this.changed = new Int32Array(trace.ids.length).fill(NONE);
    this.since = new Int32Array(trace.length).fill(NONE);
    /** For each stay in a queue, and each park, the event at which it ended. */
    this.ended = new Int32Array(trace.length).fill(trace.length);
    /** For each goroutine that is in a queue, which one, and its stay there. */
    this.queued = new Map();
    this.locks = new Locks(trace);

    const markOfKind = trace.kinds.map((kind) =>
      MARKS.findIndex((mark) => kind && mark.kinds.test(`${kind.name} ${kind.variety}`)));
    for (let event = 0; event < trace.length; event++) {
      if (trace.g[event]) this.playGoroutine(event);
      if (trace.kindOf(event).name === "Steal") this.playSteal(event);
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
    this.previous[event] = this.last[g];
    this.last[g] = event;
    const since = (this.since[event] = this.changed[g]);
    if (name === "Use") this.locks.play(event);
    if (name === "Panic") this.panics.push(event);
    if (DEEDS.includes(name)) return;
    this.changed[g] = event;
    if (variety === "Policy") this.global.label = "Policy";
    if (name === "Create") this.created[g] = event;
    if (name === "Park") this.parks.push(event);
    if (name === "Ready" && since !== NONE) this.ended[since] = event;
    if (this.movedEarly.has(event)) return;

    const queue = this.queueOf(event);
    this.leaveQueue(g, event);
    if (name === "Enqueue" && variety === "Next" && queue.length.latest > 0) {
      const old = this.trace.g[queue.atTail.stays.at(-1)];
      this.pushedOut.set(event, old);
      this.leaveQueue(old, event);
    }
    if (queue) this.joinQueue(queue, event, event);
  }

  /** The events that name the stolen goroutines are the thief's next: an `Enqueue` each, or its `Run`. */
  playSteal(steal) {
    const { trace } = this;
    const goroutines = [];
    for (let event = steal + 1; event < trace.length && goroutines.length < trace.b[steal]; event++) {
      const { name, variety } = trace.kindOf(event);
      if (trace.m[event] !== trace.m[steal]) continue;
      const isRun = name === "Run" && variety === "Stolen";
      const isQueued = name === "Enqueue" && goroutines.length < trace.b[steal] - 1;
      if (!isRun && !isQueued) continue;
      goroutines.push(trace.g[event]);
      this.leaveQueue(trace.g[event], steal);
      this.joinQueue(isRun ? this.proc(trace.p[steal]).loot : this.queueOf(event), event, steal);
      if (isQueued) this.movedEarly.add(event);
    }
    this.stolen.set(steal, goroutines);
  }

  joinQueue(queue, stay, start) {
    const end = this.trace.kindOf(stay).variety === "GlobalFront" ? queue.atHead : queue.atTail;
    end.stays.push(stay);
    end.starts.push(start);
    queue.length.set(start, queue.length.latest + 1);
    this.queued.set(this.trace.g[stay], { queue, stay });
  }

  leaveQueue(g, event) {
    const { queue, stay } = this.queued.get(g) ?? {};
    if (!queue) return;
    this.queued.delete(g);
    this.ended[stay] = event;
    queue.length.set(event, queue.length.latest - 1);
  }

  playThread(event) {
    const { trace } = this;
    const { name, variety } = trace.kindOf(event);
    if (name === "Procs") {
      this.gomaxprocs.set(event, trace.a[event]);
      for (let p = 0; p < trace.a[event]; p++) this.proc(p);
    }
    if (name === "Wake") this.proc(trace.a[event]).heir.set(event, trace.b[event]);
    const m = name === "ProcStop" ? trace.b[event] : trace.m[event];
    if (m === NONE) return;
    const thread = this.thread(m);
    switch (name) {
      case "CoreEnter":
        return this.attach(event, thread, thread.core, this.core(trace.core[event]), trace.core[event]);
      case "CoreLeave":
        return this.detach(event, thread, thread.core, this.core(trace.core[event]));
      case "ProcStart":
        this.proc(trace.a[event]).heir.set(event, NONE);
        return this.attach(event, thread, thread.partner, this.proc(trace.a[event]), trace.a[event]);
      case "ProcStop":
        this.proc(trace.a[event]).heir.set(event, NONE);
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
    const collect = ({ stays, starts }) => {
      for (let i = lastAtMost(starts, event); i >= 0 && found.length < length; i--) {
        if (this.ended[stays[i]] > event) found.push(this.trace.g[stays[i]]);
      }
    };
    collect(queue.atHead);
    const head = found.length;
    collect(queue.atTail);
    return found.slice(0, head).concat(found.slice(head).reverse());
  }

  /** The `Park` events of the goroutines that wait just after `event`, the longest first. */
  waiting(event) {
    return this.parks.filter((park) => park <= event && this.ended[park] > event);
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
      const kind = trace.kindOf(event);
      const state = DEEDS.includes(kind.name) ? states.latest : stateAfter(kind);
      states.set(event, state);
      const spent = trace.time[events[i + 1] ?? trace.length - 1] - trace.time[event];
      if (state !== "ended") totals.set(state, (totals.get(state) ?? 0) + spent);
    });
    return { g, events, states, totals };
  }
}
