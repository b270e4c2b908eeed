// Finds events by what a person types.

/**
 * The test for the events that `text` means. An id, or a part of a name that several goroutines have,
 * means their creation. One that fits just one means all its events. Any other text is looked for in
 * source lines, printed lines, and the kinds of lock and wait.
 */
function matcher(history, text) {
  const { trace } = history;
  const wanted = text.toLowerCase().replace(/\s+/g, " ");
  // `race.rs:3` is not `race.rs:30`.
  const fits = (label) => (/:\d+$/.test(wanted) ? label.toLowerCase().endsWith(wanted) : label.toLowerCase().includes(wanted));

  const [, id, rest = ""] = wanted.match(/^g?(\d+)(?: (.*))?$/) ?? [];
  const isNamed = (g) => {
    const name = history.site(g).name.toLowerCase();
    return id ? trace.ids[g] === Number(id) && name.includes(rest) : name.includes(wanted);
  };
  const goroutines = new Set([...trace.ids.keys()].filter((g) => g && isNamed(g)));
  if (goroutines.size > 0) {
    return (event) => goroutines.has(trace.g[event]) && (goroutines.size === 1 || trace.kindOf(event).name === "Create");
  }

  const places = new Set([...trace.sites, ...trace.places].filter((place) => place && fits(lineOf(place))));
  const texts = trace.texts.map(fits);
  return (event) => {
    const { name, variety } = trace.kindOf(event);
    if (places.has(trace.placeOf(event))) return true;
    if (name === "Print" || name === "Panic") return texts[trace.a[event]];
    if (name === "Park") return fits(variety);
    if (name !== "Use") return false;
    return fits(/lock$/i.test(variety) ? history.locks.name(trace.a[event]) : channelName(trace.a[event]));
  };
}

/** The first event after `after` that `text` means, going round at the end. */
function search(history, text, after) {
  const { length } = history.trace;
  const matches = matcher(history, text);
  for (let step = 1; step <= length; step++) {
    if (matches((after + step) % length)) return (after + step) % length;
  }
  return NONE;
}
