// Waiting, response and turnaround times, over the whole trace.

class Times {
  /** For each goroutine that has started, and each that has ended: the nanoseconds since its creation. */
  response = new Map();
  turnaround = new Map();
  /** The length of each stretch in which a goroutine was runnable. */
  waits = [];

  constructor({ trace, created }) {
    const runnableSince = new Map();
    for (let event = 0; event < trace.length; event++) {
      const [g, time, kind] = [trace.g[event], trace.time[event], trace.kindOf(event)];
      if (!g || created[g] === NONE || DEEDS.includes(kind.name)) continue;
      const age = time - trace.time[created[g]];
      if (kind.name === "Exit") this.turnaround.set(g, age);
      if (kind.name === "Run") {
        if (!this.response.has(g)) this.response.set(g, age);
        this.waits.push(time - runnableSince.get(g));
        runnableSince.delete(g);
      } else if (stateAfter(kind) === "runnable" && !runnableSince.has(g)) {
        runnableSince.set(g, time);
      }
    }
  }

  /** For each kind of time: its name, its meaning, and its count, mean, 99th percentile and longest. */
  summary() {
    return [
      ["Waiting", "from runnable to running", this.waits],
      ["Response", "from creation to the first run", this.response.values()],
      ["Turnaround", "from creation to the end", this.turnaround.values()],
    ].map(([name, meaning, times]) => {
      const sorted = Float64Array.from(times).sort();
      const mean = sorted.reduce((sum, time) => sum + time, 0) / sorted.length;
      const figures = [mean, sorted[Math.floor(sorted.length * 0.99)], sorted.at(-1)];
      return { name, meaning, count: sorted.length, figures: sorted.length ? figures : [] };
    });
  }
}
