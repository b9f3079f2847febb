// Draws what stands beside the transcript: one call's input, the run's findings, and a value's origin.

const HINT = "Click any turn to see what the model had in view there. What had left its context is then greyed out.";

function drawPanel(reader) {
  const open = reader.outline.findings.filter((finding) => finding.status !== "dismissed");
  const tab = (name, text) => withAttributes(button("tab", () => reader.showTab(name), text), { "aria-pressed": reader.tab === name });
  return [
    el(
      "div.tabs",
      tab("step", "Model's view"),
      tab("findings", `Findings (${figure(open.length)})`),
      labelled(button("close", () => reader.showDrawer(false), "✕"), "Close the panel"),
    ),
    el("div.panel-body", reader.tab === "step" ? stepSections(reader, reader.panel) : findingSections(reader)),
  ];
}

function stepSections(reader, panel) {
  if (!panel) return [el("p", reader.outline.verdict), el("p.dim", HINT)];
  const count = reader.outline.tokens.length;
  const meter = el("div.meter", el("i"));
  meter.firstChild.style.width = `${Math.min(1, panel.share) * 100}%`;
  meter.classList.toggle("full", panel.share > 0.9);
  const unrecorded = panel.unrecorded > 0 ? [{ name: "Unrecorded", tokens: panel.unrecorded, colour: "var(--hatching)" }] : [];
  const since = panel.parent ? ` since step ${panel.parent}` : "";
  return [
    el(
      "div.step-head",
      el("h2", `Step ${panel.step} of ${figure(count)}`),
      labelled(button("", () => reader.moveStep(-1), "‹"), "Previous step (k)"),
      labelled(button("", () => reader.moveStep(1), "›"), "Next step (j)"),
    ),
    el("p.dim", panel.about),
    ...panel.warnings.map((warning) => el("p.caution", warning)),
    el("p.total", el("b", panel.input), " tokens in the input", panel.window && `, ${Math.round(panel.share * 100)}% of the window`),
    panel.window && meter,
    el("p.dim", panel.budget),
    ...changeSection(reader, "Gone by now, and greyed out", panel.gone),
    el("h3", "By source"),
    ...shares([...panel.sources, ...unrecorded]),
    panel.unrecorded < 0 && el("p.dim", `The estimates are ${figure(-panel.unrecorded)} above the provider's total.`),
    el("p.dim", panel.accuracy),
    el("h3", "By trust tier"),
    ...shares([...panel.tiers, ...unrecorded]),
    ...changeSection(reader, `Came in${since}`, panel.entered),
    ...changeSection(reader, `Left${since}`, panel.left),
    ...panel.results.flatMap((section) => [el("h3", section.title), ...section.lines.map((line) => el("p.plain", line))]),
    el("div.figures", Object.entries(panel.figures).map(([name, value]) => el("div.share", el("span.gist", name), el("span.size", value)))),
    el("p.links", Object.entries(panel.links).map(([text, href]) => withAttributes(el("a", text), { href, target: "_self" }))),
  ];
}

function shares(parts) {
  if (!parts.length) return [el("p.dim", "The log has none of this input.")];
  const slices = parts.map((part) => {
    const slice = swatch(part.colour);
    slice.style.flexGrow = part.tokens;
    return slice;
  });
  const lines = parts.map((part) => el("div.share", swatch(part.colour), el("span.gist", part.name), el("span.size", estimate(part.tokens))));
  return [el("div.stack", slices), ...lines];
}

function changeSection(reader, title, list) {
  if (!list.count) return [];
  return [el("h3", title, el("span.size", `${counted(list.count, "block")}, ${estimate(list.tokens)}`)), blockList(reader, list)];
}

function findingSections(reader) {
  const { findings, verdict, account } = reader.outline;
  const first = reader.findings.get(reader.outline.first);
  const items = findings.filter((finding) => finding.title).map((finding) => {
    const item = button(
      `listed.${finding.severity}`,
      () => reader.goToFinding(finding),
      el("b", finding.title),
      el("span.gist", finding.about),
      el("span.dim", [finding.severity, `step ${finding.step}`, finding.status].filter(Boolean).join(" · ")),
    );
    item.classList.toggle("dismissed", finding.status === "dismissed");
    return withAttributes(item, { "aria-current": finding.id === reader.address.finding });
  });
  const rest = findings.length - items.length;
  return [
    first?.status !== "dismissed" && [first && el("h3", "The first thing that went wrong"), el("p", account)],
    el("p.dim", verdict),
    ...items,
    !reader.step && el("p.dim.hint", HINT),
    rest > 0 && el("p.dim", `and ${figure(rest)} more. Press f to go through them all.`),
  ].flat();
}

function originCard(reader, value, origin, step) {
  const places = origin.places.map((place) => {
    const [before, marked, after] = place.excerpt ?? [];
    return el(
      "div",
      el("p.dim", `${place.role}: ${place.label}`),
      marked && el("pre.excerpt", before, el("mark.found", marked), after),
      blockLink(reader, place, { text: marked ?? value.text, step }),
    );
  });
  return [el("div.gist", el("code", el("b", value.text))), el("p", origin.sentence), ...places];
}
