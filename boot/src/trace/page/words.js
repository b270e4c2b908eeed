// Says what happened. A phrase is a list of strings and `{ g }` references, never markup, so that
// a goroutine's name cannot become anything but text.

const phrase = (strings, ...values) =>
  strings.flatMap((string, i) => [string].concat(values[i] ?? []))
    .map((part) => (typeof part === "number" ? String(part) : part));

const grouped = (number) => number.toLocaleString("en-US");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

const UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
const unitFor = (nanoseconds) => UNITS.find(([size]) => nanoseconds >= size) ?? UNITS.at(-1);

function duration(nanoseconds) {
  const [size, unit] = unitFor(nanoseconds);
  return `${Number((nanoseconds / size).toPrecision(3))}\u00a0${unit}`;
}

/** A time in the unit that suits `scale`, with the digits to tell apart times `step` apart. */
function instant(nanoseconds, scale, step) {
  const [size, unit] = unitFor(scale);
  const digits = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  return `${(nanoseconds / size).toFixed(digits)} ${unit}`;
}

function nameOf(history, g) {
  return `G${history.trace.ids[g]} ${history.site(g).name}`.trimEnd();
}

const lineOf = (place) => `${place.file}:${place.line}`;
const at = (place) => (place ? ` at ${lineOf(place)}` : "");

/** Some goroutines by name, and how many more there are. */
function listed(goroutines, most = 6) {
  const names = goroutines.slice(0, most).flatMap((g, i) => phrase`${i ? ", " : ""}${{ g }}`);
  return goroutines.length > most ? phrase`${names} and ${grouped(goroutines.length - most)} more` : names;
}

const channelName = (channel) => (channel ? `channel ${channel}` : "a nil channel");

/** What the goroutine of a `Park` event waits on, as far as the trace knows. */
function awaited(history, park) {
  const { trace } = history;
  const { variety } = trace.kindOf(park);
  if (variety === "join") return phrase`the end of ${{ g: trace.a[park] }}`;
  if (trace.a[park]) return phrase`${variety} on ${history.locks.name(trace.a[park])}`;
  const before = history.previous[park];
  const isOnChannel = /^chan \w+$/.test(variety) && trace.kindOf(before)?.name === "Use";
  return phrase`${variety}${isOnChannel ? ` on ${channelName(trace.a[before])}` : ""}`;
}

/** What an event did, and the rule behind it. */
function describe(history, event) {
  const { trace } = history;
  const { name, variety } = trace.kindOf(event);
  const [a, b, core] = [trace.a[event], trace.b[event], trace.core[event]];
  const g = { g: history.goroutineOf(event) };
  const m = trace.m[event] === NONE ? `Core ${core}` : `M${trace.m[event]}`;
  const p = trace.p[event] === NONE ? m : `P${trace.p[event]}`;
  const previous = history.since[event];
  const here = at(trace.placeOf(event));
  const lock = () => history.locks.name(a);
  const since = () => duration(trace.time[event] - trace.time[previous]);
  const says = (what, why = "") => ({ what, why });

  switch (name === "Park" ? name : `${name} ${variety}`.trimEnd()) {
    case "Procs":
      return says(phrase`GOMAXPROCS is now ${a}.`,
        "A P is the right to run goroutines, with a queue of them. An M is a thread, and needs a P.");
    case "CoreEnter":
      return says(phrase`Core ${core} starts to run ${m}.`, "A core runs one M at a time.");
    case "CoreLeave":
      return says(phrase`${m} leaves core ${core}.`, "It sleeps, or waits for its next turn on a core.");
    case "Wake":
      if (b === trace.m[event]) {
        return says(phrase`${m} was about to sleep, and takes P${a} after all.`,
          "It looked in every queue one last time, and there may be work.");
      }
      return says(phrase`${m} wakes M${b} and gives it P${a}.`,
        "There may be work, and that P had no M to look for it.");
    case "ProcStart":
      return says(phrase`${m} starts to use P${a}.`);
    case "ProcStop Idle":
      return says(phrase`M${b} finds no work and gives up P${a}.`,
        "Its own queue and the global queue were empty, and it stole nothing.");
    case "ProcStop Retaken":
      return says(phrase`sysmon takes P${a} from M${b}, where ${g} is in a long call.`,
        "This is a hand-off: another M can run the P's goroutines while the call goes on.");
    case "ProcStop Blocked":
      return says(phrase`M${b} hands off P${a} and sleeps in the call of ${g}.`,
        "Another M can run the P's goroutines while this one is blocked.");
    case "ProcStop Removed":
      return says(phrase`M${b} loses P${a}, which is being removed.`, "GOMAXPROCS was lowered.");
    case "Create":
      return says(phrase`${a ? { g: a } : "The runtime"} creates ${g}.`,
        `It is spawned${here}.`);
    case "Name":
      return says(phrase`${g} takes its name.`, "A thread of std names itself as it starts.");
    case "Enqueue Next": {
      const pushedOut = history.pushedOut.get(event);
      return says(phrase`${g} takes P${a}'s runnext${pushedOut && phrase`, which ${{ g: pushedOut }} must leave`}.`,
        "A new or woken goroutine runs next on the P that readied it, while their data is in cache.");
    }
    case "Enqueue Local":
      if (history.movedEarly.has(event)) {
        return says(phrase`${g} waits in P${a}'s queue, where the steal has put it.`,
          "A thief runs one of the goroutines that it took, and queues the others.");
      }
      return says(phrase`${g} ${movesFrom(history, previous)} the tail of P${a}'s queue.`,
        "A P runs its queue in order, after runnext. Idle Ps can steal from it.");
    case "Enqueue Global":
      return says(phrase`${g} ${movesFrom(history, previous)} the tail of the global queue.`,
        "Any P can take it from there.");
    case "Enqueue GlobalFront":
      return says(phrase`${g} ${movesFrom(history, previous)} the head of the global queue.`,
        "The goroutines of a removed P have waited already, so they go first.");
    case "Enqueue Policy":
      return says(phrase`${g} is given to the program's policy.`, "It waits until the policy picks it, in an order of the policy's own.");
    case "Overflow":
      return says(phrase`${p}'s queue is full, so ${counted(b, "goroutine")} will move to the global queue.`,
        "The older half goes, with the one that did not fit.");
    case "Steal":
      return says(phrase`${p} steals ${counted(b, "goroutine")} from P${a}${history.stolen.get(event).length ? ": " : ""}${listed(history.stolen.get(event))}.`,
        "A P with no work takes the older half of another's queue, or at last its runnext.");
    case "Run Next":
      return says(phrase`${p} runs ${g} from runnext.`,
        "runnext comes before the queue, and inherits what is left of the time slice.");
    case "Run Local":
      return says(phrase`${p} runs ${g} from the head of its queue.`, "It starts a new time slice.");
    case "Run GlobalTurn":
      return says(phrase`${p} runs ${g} from the global queue, whose turn it is.`,
        "On every 61st tick a P looks there first, so that local work cannot starve it.");
    case "Run GlobalBatch":
      return says(phrase`${p} runs ${g} from the global queue.`,
        "Its own queue was empty, so it took its share of the global one.");
    case "Run Stolen":
      return says(phrase`${p} runs ${g}, which it stole.`, "A thief runs the last one that it took.");
    case "Run Policy":
      return says(phrase`${p} runs ${g}, which the program's policy has picked.`, "The policy also says how long its slice is.");
    case "Stop Yielded":
      return says(phrase`${g} yields ${p}.`, "It stays runnable, and lets others go first.");
    case "Stop Preempted":
      return says(phrase`${g} is preempted on ${p}, after ${since()}.`, "The P's time slice ran out.");
    case "Stop Displaced":
      return says(phrase`${g} is preempted on ${p} after ${since()}, before its slice is over.`,
        "A timer or a device has woken another goroutine, or the program's policy prefers one.");
    case "Stop LostProc":
      return says(phrase`${g} stops, because its P was removed.`, "It stays runnable for the Ps that are left.");
    case "Park":
      return says(phrase`${g} parks${here}: ${awaited(history, event)}.`, "It is in no run queue until something wakes it.");
    case "Use Lock":
      return says(phrase`${g} locks ${lock()}${here}.`);
    case "Use ReadLock":
      return says(phrase`${g} locks ${lock()} to read${here}.`);
    case "Use WriteLock":
      return says(phrase`${g} locks ${lock()} to write${here}.`);
    case "Use Unlock":
      return says(phrase`${g} unlocks ${lock()}${here}.`);
    case "Use Send":
      return says(phrase`${g} offers a value on ${channelName(a)}${here}.`);
    case "Use Receive":
      return says(phrase`${g} asks for a value from ${channelName(a)}${here}.`);
    case "Use Close":
      return says(phrase`${g} closes ${channelName(a)}${here}.`);
    case "Use SelectSend":
      return says(phrase`${g} selects a send on ${channelName(a)}${here}.`);
    case "Use SelectReceive":
      return says(phrase`${g} selects a receive from ${channelName(a)}${here}.`);
    case "Print":
      return says(phrase`${g} prints ${JSON.stringify(trace.texts[a].replace(/\n$/, ""))}${here}.`);
    case "Panic":
      return says(phrase`${g} panics${here}: ${trace.texts[a]}`);
    case "Ready": {
      const wait = trace.kindOf(previous)?.variety;
      const waker = a ? { g: a } : wait === "IO wait" ? "The poller" : "A timer";
      return says(phrase`${waker} wakes ${g}, after ${since()} in ${wait}.`, "It is runnable again, and needs a P.");
    }
    case "Exit":
      return says(phrase`${g} ends.`);
    case "SyscallEnter":
      return says(phrase`${g} enters a blocking call on ${m}.`,
        "The M is tied up until it returns, but keeps its P for now in case the call is short.");
    case "SyscallExit Kept":
      return says(phrase`${g} returns after ${since()}, and ${m} still has ${p}.`, "No hand-off was needed.");
    case "SyscallExit OldProc":
      return says(phrase`${g} returns after ${since()}, and ${m} gets ${p} back.`, "Its old P was free again.");
    case "SyscallExit IdleProc":
      return says(phrase`${g} returns after ${since()}, and goes on with ${p}.`, "Its old P was taken, but this one was idle.");
    case "SyscallExit Queued":
      return says(phrase`${g} returns after ${since()}, and finds no free P.`, "It goes to the global queue, and its M to sleep.");
    case "End":
      return says(ending(history, a));
    default:
      return says(phrase`${name} ${variety} on ${p}.`);
  }
}

/** The last event's sentence. */
function ending(history, status) {
  const { trace } = history;
  const { cause } = trace;
  if (cause) {
    const culprit = cause.g ? phrase` See ${{ g: cause.g }}${at(trace.places[cause.place])}.` : [];
    return phrase`The program ends: ${cause.headline}${/[.!?]$/.test(cause.headline) ? "" : "."}${culprit}`;
  }
  if (status === 0) return phrase`The program ends.`;
  // With std, a panic in main is no crash. It only gives this status.
  const panic = history.panics.findLast((event) => trace.ids[trace.g[event]] === 1) ?? history.panics.at(-1);
  const why = status === 101 && panic !== undefined ? phrase` ${describe(history, panic).what}` : [];
  return phrase`The program ends with status ${status}.${why}`;
}

/** The verb for a goroutine that enters a queue, given its event before. */
function movesFrom(history, previous) {
  const { trace } = history;
  if (previous === NONE || !history.queueOf(previous)) return "joins";
  const p = `P${trace.a[previous]}`;
  const place = { Next: `${p}'s runnext`, Local: `${p}'s queue` }[trace.kindOf(previous).variety];
  return `moves from ${place ?? "the global queue"} to`;
}
