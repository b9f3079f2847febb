// Marks words in text that is already drawn. Words are found by their text, since Markdown and masks move them.

const MOST_MARKS = 300;
const WORD_CHARACTER = /[\p{L}\p{N}_]/u;
// Markdown's signs and white space, which a quotation may have where the drawn text does not.
const LAYOUT = /[\s`*_#>|~\\-]+/g;

/**
 * Wraps places in the texts under `root`. Each of `marks` has `pattern`, a global RegExp, and `make`, which gives the
 * wrapping element. With `alone`, a match must be whole words that no earlier mark of this call has taken.
 */
function markAll(root, marks) {
  if (!marks.length) return;
  for (const container of root.querySelectorAll(".markable")) {
    const text = container.textContent;
    const taken = new Uint8Array(text.length);
    const spans = [];
    for (const { pattern, make, alone } of marks) {
      for (const found of text.matchAll(pattern)) {
        const start = found.index;
        const end = start + found[0].length;
        if (spans.length >= MOST_MARKS) break;
        if (start === end || taken.subarray(start, end).includes(1)) continue;
        if (alone && (splitsWord(text, start) || splitsWord(text, end))) continue;
        taken.fill(1, start, end);
        spans.push({ start, end, make });
      }
    }
    wrapSpans(container, spans);
  }
}

function splitsWord(text, position) {
  return WORD_CHARACTER.test(text[position - 1] ?? "") && WORD_CHARACTER.test(text[position] ?? "");
}

/** Wraps spans that do not overlap. One that crosses elements is wrapped piece by piece. */
function wrapSpans(container, spans) {
  const nodes = [];
  const starts = [];
  const walker = document.createTreeWalker(container, NodeFilter.SHOW_TEXT);
  for (let position = 0; walker.nextNode(); position += walker.currentNode.length) {
    nodes.push(walker.currentNode);
    starts.push(position);
  }
  // From the end backwards, so that a split never moves what is still to be wrapped.
  for (const { start, end, make } of spans.sort((one, other) => other.start - one.start)) {
    for (let index = lastAtMost(starts, end - 1); index >= lastAtMost(starts, start); index--) {
      const node = nodes[index];
      if (end - starts[index] < node.length) node.splitText(end - starts[index]);
      const piece = node.splitText(Math.max(0, start - starts[index]));
      const wrapper = make();
      piece.replaceWith(wrapper);
      wrapper.append(piece);
    }
  }
}

function escapePattern(text) {
  return text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
}

function literalPattern(text, flags = "") {
  return new RegExp(escapePattern(text), `g${flags}`);
}

/** Finds a quotation whether or not its Markdown has been rendered. */
function quotationPattern(quote) {
  const words = quote.replace(/^\s*\d+[.)]\s|…$/g, "").split(LAYOUT).filter(Boolean).slice(0, 200);
  return new RegExp(words.map(escapePattern).join(LAYOUT.source.replace(/\+$/, "*")), "g");
}
