// Draws one entry of the transcript from what rows.py sends. `reader` holds the state and carries out the actions.

const OUTCOME_SIGNS = { succeeded: "✓", failed: "✕", refused: "⊘", unknown: "·" };
const OUTCOME_WORDS = { succeeded: "Succeeded", failed: "Failed", refused: "Refused", unknown: "The outcome is not in the log" };
const DIFF_CLASSES = { "+": "span.added", "-": "span.removed", "@": "span.hunk", "*": "span.hunk" };

function drawRow(reader, row) {
  const isOpen = row.kind === "agent" ? reader.openAgents.has(row.key) : row.depth !== "folded";
  const needs = (row.needs ?? []).map((need) => needLine(reader, need));
  const content = el("div.content", rowHead(reader, row, isOpen), needs, isOpen && rowBody(reader, row));
  markRow(reader, row, content);
  if (reader.records.has(row.key)) content.append(el("pre.record", reader.records.get(row.key)));
  const marked = new Set([...content.querySelectorAll("mark.fault")].map((mark) => mark.dataset.finding));
  content.append(...row.findings.map((finding) => findingCard(reader, finding, marked.has(finding.id))));
  const element = el(`div.row.${row.kind}`, rowGutter(reader, row), content);
  element.classList.toggle("speech", row.speech);
  element.classList.toggle("open", isOpen);
  element.dataset.key = row.key;
  element.addEventListener("click", () => {
    if (!String(document.getSelection())) reader.pick(row.place);
  });
  return element;
}

function rowGutter(reader, row) {
  const step = reader.outline.steps[row.place];
  const isFiltered = Boolean(reader.toolbar.filter.value);
  if (reader.outline.starts[step - 1] !== row.place && !isFiltered) return el("div.gutter");
  return el("div.gutter", labelled(button("number", () => reader.pick(row.place), String(step)), `Step ${step}`));
}

function rowHead(reader, row, isOpen) {
  const call = row.call;
  const tokens = row.parts.reduce((sum, part) => sum + (part.tokens ?? 0), 0);
  const hasMore = row.parts.length > 0 || row.kind === "agent" || row.took?.count > 0;
  const name = row.call && row.speech ? `Assistant, through ${row.title}` : row.title;
  const head = button(
    "head",
    () => (hasMore ? reader.fold(row, isOpen) : reader.pick(row.place)),
    !row.speech && el("span.caret", hasMore && "›"),
    call && !row.speech && labelled(el(`span.outcome.${call.outcome}`, OUTCOME_SIGNS[call.outcome]), OUTCOME_WORDS[call.outcome]),
    el("b", name),
    row.agent && el("span.dim", row.agent),
    el("span.gist", (!isOpen || !row.speech) && row.gist),
    row.kind === "agent" && el("span.dim", reader.agentSummary(row.place)),
    call?.lines && el("span.dim", counted(call.lines, "line")),
    call?.added > 0 && el("span.plus", `+${call.added}`),
    call?.removed > 0 && el("span.minus", `−${call.removed}`),
    el("span.presence"),
    !row.speech && tokens > 0 && withAttributes(el("span.size", estimate(tokens)), { title: "Estimated tokens" }),
  );
  if (hasMore) head.setAttribute("aria-expanded", isOpen);
  const tools = el(
    "span.tools",
    button("", () => reader.toggleRecord(row.place), "Raw"),
    button("", () => reader.copyLink(row.place), "Link"),
  );
  const showsResult = call && !isOpen && call.result;
  return [el("div.line", head, tools), showsResult && el(`div.preview.${call.outcome}`, call.result)];
}

function rowBody(reader, row) {
  if (row.took) return el("div.body", blockList(reader, row.took));
  const call = row.call;
  const text = (piece, classes) => textBlock(reader, row, piece, classes);
  const argumentRows = (call?.arguments ?? []).flatMap((argument) => [el("dt", argument.name), el("dd", text(argument, "div.mono"))]);
  return el(
    "div.body",
    call?.answer && text(call.answer),
    argumentRows.length > 0 && el("dl.arguments.own", argumentRows),
    call?.diff && diffBlock(reader, row, call.diff),
    row.parts.filter((part) => part.id).map((part) => partBlock(reader, row, part)),
  );
}

function partBlock(reader, row, part) {
  const isPlain = row.speech && !row.call;
  const caption = el("div.caption", el("b", part.name), swatch(part.colour), part.label, el("span.presence"));
  const text = textBlock(reader, row, part, isPlain ? "div.plain" : "pre.output");
  const element = el("div.part", !isPlain && caption, part.note && el("p.dim", part.note), part.text !== "" && text);
  element.classList.toggle("own", part.kind === "reply");
  element.dataset.number = part.number;
  return element;
}

function textBlock(reader, row, piece, classes) {
  const text = piece.prose ? el("div.prose.markable", piece.prose.map(proseNode)) : el(`${classes ?? "div.plain"}.markable`, piece.text);
  return el("div", text, moreButton(reader, row, piece));
}

function diffBlock(reader, row, diff) {
  const lines = diff.text.split("\n").map((line) => el(DIFF_CLASSES[line[0]] ?? "span", `${line}\n`));
  return el("div.own", el("pre.diff.markable", lines), moreButton(reader, row, diff));
}

function moreButton(reader, row, piece) {
  if (!piece.hidden) return null;
  const rest = counted(piece.hidden, "more character");
  if (row.depth === "whole") return el("p.dim", `${rest} are not shown. inview show --block prints them.`);
  return button("more", () => reader.setDepth(row, "whole"), `Show ${rest}`);
}

/** Marks the words of findings, then values, then what was searched for or jumped to. */
function markRow(reader, row, content) {
  const quoted = row.findings.filter((finding) => finding.quote && reader.statusOf(finding.id) !== "dismissed");
  for (const { quote, severity, id } of quoted) {
    const make = () => withAttributes(el(`mark.fault.${severity}`), { "data-finding": id });
    markAll(content, [{ pattern: quotationPattern(quote), make }]);
  }
  const values = (row.values ?? []).map(([text, origin, kind], index) => ({ text, origin, kind, index }));
  const valueMarks = values.sort((one, other) => other.text.length - one.text.length).map((value) => ({
    pattern: literalPattern(value.text),
    alone: true,
    make: () => valueMark(reader, row, value),
  }));
  for (const own of content.querySelectorAll(row.call?.answer ? ".body" : ".own")) markAll(own, valueMarks);
  const sought = [reader.address.q?.trim(), reader.spotlight?.place === row.place && reader.spotlight.text];
  markAll(content, sought.filter(Boolean).map((text) => ({ pattern: literalPattern(text, "i"), make: () => el("mark.found") })));
}

function valueMark(reader, row, value) {
  const attributes = { role: "button", tabindex: 0, title: "Where did this come from?" };
  const element = withAttributes(el(`span.value.${value.origin}.is-${value.kind}`), attributes);
  const show = (event) => {
    if (event.key && event.key !== "Enter") return;
    if (!event.key && String(document.getSelection())) return;
    event.stopPropagation();
    event.preventDefault();
    reader.showOrigin(row, value, element);
  };
  element.addEventListener("click", show);
  element.addEventListener("keydown", show);
  return element;
}

/** Something that a cut dropped and a later step needed. */
function needLine(reader, need) {
  const link = (block, text) => button("link", () => reader.jump(block, { text: need.text, step: need.step }), text);
  return el("p.need", "Needed later: ", link(need.dropped, need.text), " · ", link(need.neededBy, need.sign));
}

/** The card repeats the quotation unless it `isMarked` in the text above. */
function findingCard(reader, finding, isMarked) {
  const status = reader.statusOf(finding.id);
  const decision = (name, verb, done) => {
    const element = button("decision", () => reader.decide(finding.id, status === name ? null : name), status === name ? done : verb);
    return withAttributes(element, { "aria-pressed": status === name });
  };
  const sought = finding.artifact.split("/").pop() || finding.quote;
  const card = el(
    `div.finding.${finding.severity}`,
    el(
      "div.finding-head",
      el("span.severity", finding.severity),
      el("b", finding.title),
      el("span.rule", finding.rule),
      el("span.decisions", decision("confirmed", "Confirm", "Confirmed"), decision("dismissed", "Dismiss", "Dismissed")),
    ),
    status !== "dismissed" && [
      finding.quote && !isMarked && el("p.quote", `“${finding.quote}”`),
      el("p", finding.message),
      finding.evidence.map((block) => blockLink(reader, block, { text: sought, step: finding.step })),
      finding.moreEvidence > 0 && el("p.dim", `and ${counted(finding.moreEvidence, "more place")}`),
      el("p.dim.advice", finding.advice),
    ].flat(),
  );
  card.classList.toggle("dismissed", status === "dismissed");
  return card;
}

/** `options` are those of `Reader.jump`. */
function blockLink(reader, block, options = {}) {
  // A result stands under the step that asked for it, and reaches the model with a later one.
  const since = reader.outline.steps[block.place] === block.step ? "step" : "from step";
  const where = block.step === null ? "never sent" : `${since} ${block.step}`;
  const link = button("block-link", () => reader.jump(block, options), swatch(block.colour), el("span.gist", block.name), el("span.size", where));
  return withAttributes(link, { title: block.name });
}

function blockList(reader, list) {
  const rest = list.count - list.blocks.length;
  return el("div", list.blocks.map((block) => blockLink(reader, block)), rest > 0 && el("p.dim", `and ${figure(rest)} more`));
}

/** Shows on a drawn row where its blocks stood at the chosen step. */
function showPresence(reader, row, element) {
  const presenceOf = (part) => (part.sent ? reader.presenceOf(part.number) : "unsent");
  const words = (part) => {
    const presence = presenceOf(part);
    const leftAt = part.leftAt.findLast((step) => step <= reader.panel?.step);
    if (presence === "left" && leftAt) return `left at step ${leftAt}`;
    return ["left", "unknown", "elsewhere", "unsent"].includes(presence) ? reader.outline.presences[presence] : "";
  };
  const sent = row.parts.filter((part) => part.sent);
  const presences = new Set(sent.map(presenceOf));
  const gone = sent.find((part) => presenceOf(part) === "left");
  const unsent = row.parts.find((part) => !part.sent);
  const whole = presences.size === 1 ? [...presences][0] : ["held", "written", "unknown"].find((one) => presences.has(one));
  let label = sent.length ? words(sent[0]) : "";
  if (gone && whole !== "left") label = `${gone.kind === "tool_result" ? "result" : "part"} ${words(gone)}`;
  if (!label && unsent) label = unsentWords(unsent, sent.length > 0);
  element.dataset.presence = whole ?? (unsent ? "unsent" : "");
  element.classList.toggle("part-left", Boolean(gone));
  element.querySelector(".head .presence").textContent = label;
  element.dataset.label = label;
  for (const part of row.parts) {
    const drawn = element.querySelector(`.part[data-number="${part.number}"]`);
    if (!drawn) continue;
    drawn.dataset.presence = presenceOf(part) ?? "";
    drawn.querySelector(".presence")?.replaceChildren(words(part));
  }
}

function unsentWords(part, restWasSent) {
  if (part.kind === "raw_output") return "log has more than was sent";
  return restWasSent ? "result never sent" : "never sent to the model";
}
