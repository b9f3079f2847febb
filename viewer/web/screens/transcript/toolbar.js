// The controls above the transcript, and the keys.

// For each filter, its words and the traits of which an entry needs one.
const FILTERS = {
  "": ["Everything", null],
  talk: ["Requests and answers", [TRAITS.request, TRAITS.answer]],
  calls: ["Tool calls", [TRAITS.call]],
  edits: ["Edits", [TRAITS.edit]],
  problems: ["Findings, failures and cuts", [TRAITS.finding, TRAITS.failure, TRAITS.cut]],
};
// A capital letter goes the other way.
const KEYS = [
  ["j k", "Next and previous step", { j: (reader) => reader.moveStep(1), k: (reader) => reader.moveStep(-1) }],
  ["r R", "Next and previous request", bothWays("r", (reader, way) => reader.moveTo(TRAITS.request, way))],
  ["f F", "Next and previous finding", bothWays("f", (reader, way) => reader.moveFinding(way))],
  ["x X", "Next and previous failure", bothWays("x", (reader, way) => reader.moveTo(TRAITS.failure, way))],
  ["c C", "Next and previous cut", bothWays("c", (reader, way) => reader.moveTo(TRAITS.cut, way))],
  ["g G", "First and last step", { g: (reader) => reader.goToStep(1), G: (reader) => reader.goToStep(reader.outline.tokens.length) }],
  ["o", "Open or fold the step's calls", { o: (reader) => reader.foldStep() }],
  ["/", "Search", { "/": (reader) => reader.toolbar.search.select() }],
  ["n N", "Next and previous match", bothWays("n", (reader, way) => reader.moveMatch(way))],
  ["?", "These keys", { "?": (reader) => reader.showKeys() }],
];
const ACTIONS = Object.assign({}, ...KEYS.map(([, , actions]) => actions));

function bothWays(key, move) {
  return { [key]: (reader) => move(reader, 1), [key.toUpperCase()]: (reader) => move(reader, -1) };
}

function keyList() {
  return KEYS.map(([keys, meaning]) => el("div.share", el("span.gist", meaning), keys.split(" ").map((key) => el("kbd", key))));
}

class Toolbar {
  constructor(reader) {
    this.search = withAttributes(el("input"), { type: "search", placeholder: "Search this run", "aria-label": "Search this run" });
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Escape") reader.scroller.element.focus();
      if (event.key === "Enter") reader.searchFor(this.search.value, event.shiftKey ? -1 : 1);
    });
    this.search.addEventListener("input", () => {
      if (!this.search.value) reader.searchFor("", 1);
    });
    this.matches = withAttributes(el("span.dim.matches"), { role: "status" });
    const options = Object.entries(FILTERS).map(([value, [text]]) => withAttributes(el("option", text), { value }));
    this.filter = withAttributes(el("select", options), { "aria-label": "Show" });
    this.filter.addEventListener("change", () => {
      reader.filterBy(this.filter.value);
      reader.scroller.element.focus();
    });
    this.keys = button("keys", () => reader.showKeys(), "Keys");
    const legend = [["bar", "input tokens"], ["cut", "cut"], ["error", "failure"], ["warning", "finding"]].map(
      ([colour, text]) => el(`span.key-${colour}`, swatch(`var(--${colour})`), text),
    );
    this.element = el(
      "div.toolbar",
      this.search,
      this.filter,
      this.matches,
      el("span.legend", legend),
      this.keys,
      button("drawer", () => reader.showDrawer(true), "Panel"),
    );
  }

  show(address) {
    this.search.value = address.q ?? "";
    this.filter.value = Object.hasOwn(FILTERS, address.show ?? "") ? (address.show ?? "") : "";
  }
}
