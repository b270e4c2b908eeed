// Unpacks the events that `page/mod.rs` put in the page.

/** An M, a P or a core that is not there. Goroutines count from 1, and use 0. */
const NONE = -1;

/**
 * The events as columns, which stay small and quick at millions of rows.
 *
 * `m`, `p` and `core` say where an event happened, and `g` whom it is about. `a` is the P, goroutine,
 * lock or channel that it names, a number, or an index in `texts`. `b` is the M that it names, a count,
 * or an index in `sites` or `places`.
 */
async function unpack(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());

  let offset = bytes.indexOf(0x0a) + 1;
  const tables = JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset)));
  const leb128 = () => {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[offset++];
      number += (byte & 127) * scale;
      if (byte < 128) return number;
    }
  };

  const { length } = tables;
  const trace = {
    length,
    cutShort: tables.cutShort,
    kinds: [null, ...tables.kinds.map(([name, variety]) => ({ name, variety }))],
    sites: [null, ...tables.sites.map(([name, file, line]) => ({ name, file, line }))],
    places: [null, ...tables.places.map(([name, file, line]) => ({ name, file, line }))],
    texts: [""].concat(tables.texts),
    cause: tables.cause,
    ids: [0].concat(tables.ids),
    kind: new Uint8Array(length),
    time: new Float64Array(length),
    core: new Uint8Array(length),
    m: new Int32Array(length),
    p: new Int16Array(length),
    g: new Int32Array(length),
    a: new Int32Array(length),
    b: new Int32Array(length),
    kindOf(event) {
      return this.kinds[this.kind[event]];
    },
    /** The line of the program at which an event happened, if it has one. */
    placeOf(event) {
      const { name } = this.kindOf(event);
      if (name === "Create") return this.sites[this.b[event]];
      return ["Park", "Use", "Print", "Panic"].includes(name) ? this.places[this.b[event]] : null;
    },
  };
  for (let event = 0, time = 0; event < length; event++) {
    trace.kind[event] = leb128();
    trace.time[event] = time += leb128();
    trace.core[event] = leb128();
    trace.m[event] = leb128() - 1;
    trace.p[event] = leb128() - 1;
    trace.g[event] = leb128();
    trace.a[event] = leb128();
    trace.b[event] = leb128();
  }
  return trace;
}

/** The index of the last item of `sorted` that is at most `limit`, or -1. */
function lastAtMost(sorted, limit) {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
