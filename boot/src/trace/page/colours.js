// Gives each goroutine a colour.

const COLOURS = [
  "#f2a7a0", "#8fb8ee", "#9fd6a0", "#f5c382", "#c7aeee", "#86d3d6",
  "#eea9d2", "#cfd67f", "#d3b59c", "#aab4f5", "#8fdcbf", "#b9c4d0",
];

/**
 * When a goroutine first runs, it takes the colour that has gone unused longest, other than that of the
 * one before it on its P. One that never runs goes by its place in the order of creation.
 */
function assignColours(trace) {
  const colours = new Int8Array(trace.ids.length).fill(NONE);
  const byAge = [...COLOURS.keys()];
  const latestOn = [];
  for (let event = 0; event < trace.length; event++) {
    if (trace.kindOf(event).name !== "Run") continue;
    const [g, p] = [trace.g[event], trace.p[event]];
    if (colours[g] === NONE) colours[g] = byAge.find((colour) => colour !== latestOn[p]);
    latestOn[p] = colours[g];
    byAge.push(...byAge.splice(byAge.indexOf(colours[g]), 1));
  }
  return colours.map((colour, g) => (colour === NONE ? g % COLOURS.length : colour));
}

const colourOf = (history, g) => COLOURS[(history.colours ??= assignColours(history.trace))[g]];
