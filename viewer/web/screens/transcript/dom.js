// Builds elements. Every text goes in as a text node, so nothing from a trace is ever read as markup.

// The letters that outline.py gives each entry.
const TRAITS = { request: "r", answer: "a", call: "t", edit: "e", failure: "x", cut: "c", finding: "f", agent: "g" };
const PROSE_TAGS = new Set("p h1 h2 h3 h4 h5 h6 ul ol li blockquote pre code em strong s hr table thead tbody tr th td".split(" "));

/** An element from a name such as "div.row.open". Children that are null, false or empty are left out. */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function button(classes, onClick, ...children) {
  const element = el(classes ? `button.${classes}` : "button", ...children);
  element.addEventListener("click", (event) => {
    event.stopPropagation();
    onClick(event);
  });
  return element;
}

/** Names a button that shows only a sign. */
function labelled(element, label) {
  return withAttributes(element, { title: label, "aria-label": label });
}

function swatch(colour) {
  const element = el("i.swatch");
  element.style.background = colour;
  return element;
}

/** The tree that prose.py makes of Markdown. */
function proseNode(node) {
  if (typeof node === "string") return node;
  const [tag, number] = node[0].split(":");
  const element = el(PROSE_TAGS.has(tag) ? tag : "span", node.slice(1).map(proseNode));
  if (number) element.value = Number(number);
  return element;
}

function figure(number) {
  return number.toLocaleString("en-US");
}

function estimate(tokens) {
  return tokens === null ? "" : `~${figure(tokens)}`;
}

function counted(number, noun) {
  return `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
}

function clamp(number, least, most) {
  return Math.max(least, Math.min(most, number));
}

/** The index of the last of the sorted numbers that is at most `number`, or -1. */
function lastAtMost(numbers, number) {
  let low = 0;
  let high = numbers.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (numbers[middle] <= number) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}
