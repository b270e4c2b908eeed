// Follows the program's locks.

/** Who holds each lock, and what it is called. */
class Locks {
  /** For each lock, its holds: `{ g, from, until }`. */
  holds = new Map();
  /** Those that have not ended yet. */
  open = new Map();
  nouns = new Map();

  constructor(trace) {
    this.trace = trace;
  }

  play(event) {
    const { variety } = this.trace.kindOf(event);
    const [g, lock] = [this.trace.g[event], this.trace.a[event]];
    const listIn = (map) => map.get(lock) ?? map.set(lock, []).get(lock);
    if (variety === "Unlock") {
      // Another goroutine may be the one to let go.
      const open = listIn(this.open);
      const [hold] = open.splice(Math.max(0, open.findLastIndex((hold) => hold.g === g)), 1);
      if (hold) hold.until = event;
    } else if (variety.endsWith("Lock")) {
      const hold = { g, from: event, until: Infinity };
      listIn(this.holds).push(hold);
      listIn(this.open).push(hold);
      this.nouns.set(lock, variety === "Lock" ? "Mutex" : "RwLock");
    }
  }

  holders(lock, event) {
    return (this.holds.get(lock) ?? []).filter(({ from, until }) => from <= event && until > event).map(({ g }) => g);
  }

  /** Locks and channels are numbered in the order of their first use. */
  name(lock) {
    return `${this.nouns.get(lock) ?? "lock"} ${lock}`;
  }
}
