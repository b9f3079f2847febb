// The reader's state and actions. A `place` is a position among the run's entries; the `address` is the URL's view.

const PARAMETERS = ["step", "block", "finding", "show", "q"];
const LINE_PIXELS = 24;
// When fewer rows than the first figure are ready beyond those drawn, the second figure are fetched.
const ROWS_AT_LEAST = 10;
const ROWS_AHEAD = 40;
const MOST_KEPT_ROWS = 1500;

class Reader {
  constructor(parent) {
    this.channel = new Channel();
    this.address = addressInUrl();
    this.outline = null;
    this.rows = new Map();
    this.oldRows = new WeakSet();
    // What the user has opened, by the entries' keys, which outlast a log that grows.
    this.depths = new Map();
    this.records = new Map();
    this.openAgents = new Set();
    this.agentsToOpen = new Set();
    this.step = null;
    this.panel = null;
    this.panels = new Map();
    this.current = null;
    this.spotlight = null;
    this.found = null;
    this.tab = "findings";

    this.toolbar = new Toolbar(this);
    this.strip = new Strip(this);
    this.scroller = new Scroller({ draw: (place) => this.draw(place), guess: (place) => this.guess(place), onMove: () => this.moved() });
    this.side = withAttributes(el("aside.panel"), { "aria-label": "Details" });
    this.notice = withAttributes(el("div.notice"), { role: "status" });
    this.popover = withAttributes(el("div.popover"), { role: "dialog", "aria-label": "Details", tabindex: -1, hidden: "" });
    this.element = el("div.reader", this.toolbar.element, this.strip.element, el("div.columns", this.scroller.element, this.side), this.notice, this.popover);
    parent.append(this.element);
    this.listen();
  }

  listen() {
    this.listening = new AbortController();
    const options = { signal: this.listening.signal, capture: true };
    document.addEventListener("keydown", (event) => this.onKey(event), options);
    document.addEventListener("pointerdown", (event) => {
      if (!event.composedPath().includes(this.popover)) this.popover.hidden = true;
    }, options);
    this.scroller.element.addEventListener("wheel", () => (this.popover.hidden = true), { passive: true });
    window.addEventListener("resize", () => this.fit(), options);
    const page = location.pathname;
    window.addEventListener("popstate", () => location.pathname === page && this.followUrl(), options);
  }

  close() {
    this.listening.abort();
    this.channel.close();
    this.scroller.observer.disconnect();
    this.strip.observer.disconnect();
  }

  /** Takes the rest of the window's height or, where the page's heading leaves too little, all of it. */
  fit() {
    const pageScroll = document.querySelector("[data-testid=stMain]")?.scrollTop ?? 0;
    const rest = innerHeight - this.element.getBoundingClientRect().top - pageScroll;
    this.element.style.height = `${(rest > 0.7 * innerHeight ? rest : innerHeight) - 8}px`;
  }

  // What the server sends

  receive(data) {
    this.fit();
    if (!this.outline && data.first) this.start(data.first, data.version);
    this.channel.receive(data);
    if (data.version !== this.channel.version && !this.channel.isAsking("open")) this.reopen();
  }

  start(opened, version) {
    this.load(opened, version);
    this.arrive(opened.target);
    this.scroller.element.focus({ preventScroll: true });
  }

  /** Loads the run again, as when the log has grown or secrets are shown, and keeps the reader's place. */
  reopen() {
    let gap = 0;
    const parameters = () => {
      if (!this.outline) return { address: this.address };
      const [top] = this.scroller.inView();
      gap = this.scroller.gapOf(top);
      return { address: { ...this.address, step: String(this.step ?? "") }, top: this.rows.get(top)?.key };
    };
    this.channel.ask("open", parameters, (opened, version) => {
      if (!this.outline) return this.start(opened, version);
      const before = this.outline.tokens.length;
      // Where nothing has moved, the place is the one that the user has scrolled to since asking.
      const isSameStart = this.outline.steps.every((step, place) => opened.outline.steps[place] === step);
      if (!isSameStart && opened.top !== null) this.scroller.anchor = { place: opened.top, gap };
      this.adopt(opened.target);
      this.records.clear();
      this.load(opened, version, isSameStart);
      this.countMatches();
      const count = this.outline.tokens.length;
      if (count > before) this.say(button("", () => this.goToStep(count), `The run has grown to ${counted(count, "step")}. Go to the last`));
    });
  }

  /** With `keepsPlaces`, the rows that were loaded stay in view until they have been fetched again. */
  load(opened, version, keepsPlaces = false) {
    this.channel.version = version;
    this.outline = opened.outline;
    this.findings = new Map(this.outline.findings.map((finding) => [finding.id, finding]));
    for (const [place, row] of this.rows) {
      if (keepsPlaces && this.scroller.drawn.has(place)) this.oldRows.add(row);
      else this.rows.delete(place);
    }
    if (!keepsPlaces) this.scroller.reset();
    const changed = this.replaceRows(opened.rows.filter((row) => !this.rows.has(row.place) || !this.depths.has(row.key)));
    this.relist();
    this.scroller.redraw(changed);
    this.strip.paint();
    this.drawSide();
  }

  followUrl() {
    this.address = addressInUrl();
    this.channel.ask("locate", { address: this.address }, (target) => this.arrive(target));
  }

  /** Shows the place that a link, a reload or Back has led to. */
  arrive(target) {
    this.adopt(target);
    this.fetchPanels();
    this.tab = this.step ? "step" : "findings";
    this.toolbar.show(this.address);
    this.relist();
    if (target.place === null) this.scroller.scrollTo(0, 0);
    else this.reveal(target.place, { block: target.block, text: target.block === null ? "" : this.address.q });
    if (target.problem) this.say(target.problem, true);
    this.countMatches();
    this.scroller.redraw();
    this.drawSide();
  }

  // Rows

  guess(place) {
    return this.outline.lines[place] * LINE_PIXELS + (this.has(place, TRAITS.call) ? 26 : 6);
  }

  has(place, trait) {
    return this.outline.traits[place].includes(trait);
  }

  /** The places of the subagents that an entry is inside, the innermost first. */
  agentsAround(place) {
    const agents = [];
    for (let agent = this.outline.inside[place]; agent !== undefined; agent = this.outline.inside[agent]) agents.push(agent);
    return agents;
  }

  agentSummary(place) {
    const { inside, steps, findings } = this.outline;
    const own = new Set();
    for (let next = place + 1; inside[next] >= place; next++) own.add(steps[next]);
    const found = findings.filter((finding) => own.has(finding.step)).length;
    return counted(own.size, "step") + (found ? `, ${counted(found, "finding")}` : "");
  }

  isAgentOpen(place) {
    return this.agentsToOpen.has(place) || this.openAgents.has(this.rows.get(place)?.key);
  }

  /** Lists the entries that pass the filter. A filter for problems or edits looks inside folded subagents too. */
  relist() {
    const filter = this.toolbar.filter.value;
    const wanted = FILTERS[filter][1];
    const looksInside = filter === "problems" || filter === "edits";
    const isListed = (place) => {
      if (place === this.current) return true;
      if (wanted && !wanted.some((trait) => this.has(place, trait))) return false;
      return looksInside || this.agentsAround(place).every((agent) => this.isAgentOpen(agent));
    };
    this.scroller.list([...this.outline.traits.keys()].filter(isListed));
  }

  draw(place) {
    const row = this.rows.get(place);
    if (!row) {
      const pending = el("div.row.pending");
      pending.style.height = `${this.scroller.heightOf(place)}px`;
      return pending;
    }
    if (this.agentsToOpen.delete(place)) this.openAgents.add(row.key);
    const element = drawRow(this, row);
    element.style.setProperty("--nesting", Math.min(4, this.agentsAround(place).length));
    this.decorate(place, element);
    return element;
  }

  decorate(place, element) {
    const row = this.rows.get(place);
    if (!row) return;
    showPresence(this, row, element);
    const { steps, starts } = this.outline;
    element.classList.toggle("chosen", steps[place] === this.step && place >= starts[this.step - 1] && row.kind !== "agent");
    element.classList.toggle("current", place === this.current);
  }

  presenceOf(number) {
    for (const [presence, runs] of Object.entries(this.panel?.presence ?? {})) {
      if (runs.some(([start, stop]) => start <= number && number < stop)) return presence;
    }
    return null;
  }

  moved() {
    if (!this.outline) return;
    for (const element of this.scroller.window.children) {
      element.classList.toggle("repeats", element.dataset.label === element.previousSibling?.dataset.label && !element.matches(".open.call"));
    }
    this.strip.follow(...this.scroller.inView().map((place) => this.outline.steps[place]));
    if (this.channel.isAsking("rows") || this.channel.isAsking("open") || !this.wantedRows(ROWS_AT_LEAST).length) return;
    this.channel.ask("rows", () => ({ wanted: this.wantedRows(ROWS_AHEAD) }), (rows) => this.keepRows(rows));
  }

  /** The rows, drawn or within `ahead` of those, that are missing or not opened as far as the user wants. */
  wantedRows(ahead) {
    const drawn = [...this.scroller.drawn.keys()].map((place) => this.scroller.indexOf(place));
    const near = this.scroller.places.slice(Math.max(0, Math.min(...drawn) - ahead), Math.max(...drawn) + ahead);
    const wanted = [];
    for (const place of near) {
      const row = this.rows.get(place);
      const depth = this.spotlight?.place === place && this.spotlight.opens ? "whole" : this.depths.get(row?.key);
      if (!row || this.oldRows.has(row) || (depth && depth !== row.depth)) wanted.push([place, depth ?? null]);
    }
    return wanted;
  }

  keepRows(rows) {
    for (const place of this.rows.size > MOST_KEPT_ROWS ? [...this.rows.keys()] : []) {
      if (!this.scroller.drawn.has(place) && !this.has(place, TRAITS.agent)) this.rows.delete(place);
    }
    this.scroller.redraw(this.replaceRows(rows));
    this.aim();
  }

  /** Gives the places to draw anew. The others keep their selected text and their own scroll bars. */
  replaceRows(rows) {
    const changed = rows.filter((row) => row.kind === "agent" || JSON.stringify(row) !== JSON.stringify(this.rows.get(row.place)));
    for (const row of rows) this.rows.set(row.place, row);
    return changed.map((row) => row.place);
  }

  /** Brings the words or the finding that were jumped to into view, once their row has come. */
  aim() {
    const light = this.spotlight;
    const row = light && this.rows.get(light.place);
    if (!row || light.isAimed || (light.opens && row.depth !== "whole")) return;
    if (light.opens) this.depths.set(row.key, "whole");
    Object.assign(light, { isAimed: true, opens: false });
    const element = this.scroller.drawn.get(light.place);
    const part = element?.querySelector(`.part[data-number="${light.block}"]`) ?? element;
    let target = part?.querySelector("mark.found");
    if (this.address.finding) target ??= element?.querySelector("mark.fault") ?? element?.querySelector(".finding");
    if (!target) return;
    const box = target.closest("pre");
    if (box) box.scrollTop += target.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
    const depth = target.getBoundingClientRect().top - element.getBoundingClientRect().top;
    const height = this.scroller.element.clientHeight;
    if (this.scroller.gapOf(light.place) + depth > height * 0.6) this.scroller.scrollTo(light.place, height * 0.4 - depth);
  }

  /** Scrolls to an entry, unless it is well in view. With a `block` it is opened, and `text` is marked in it. */
  reveal(place, { block = null, text = "" } = {}) {
    const before = this.spotlight?.place;
    const isFolded = !this.has(place, TRAITS.request) && this.outline.lines[place] === 1;
    this.spotlight = { place, block, text, opens: block !== null && (Boolean(text) || isFolded) };
    this.current = place;
    const closed = this.agentsAround(place).filter((agent) => !this.isAgentOpen(agent));
    for (const agent of closed) this.agentsToOpen.add(agent);
    const wasListed = this.scroller.places[this.scroller.indexOf(place)] === place;
    if (closed.length || !wasListed) this.relist();
    const gap = this.scroller.gapOf(place);
    const height = this.scroller.element.clientHeight;
    this.scroller.scrollTo(place, wasListed && gap >= 0 && gap < height * 0.6 ? gap : height * 0.25);
    this.scroller.redraw([before, place, ...closed]);
    this.aim();
  }

  // Actions

  /** Chooses a step, and puts the view in the URL. `where` has the block or the finding, if there is one. */
  choose(step, where = {}) {
    this.popover.hidden = true;
    this.step = step;
    this.visit({ step, block: null, finding: null, ...where });
    this.fetchPanels();
    this.drawSide();
  }

  /** Fetches the chosen step's panel and then its neighbours', so that the next key need not wait. */
  fetchPanels() {
    const { step } = this;
    if (!step) return;
    const near = [step, step + 1, step - 1, step + 2].filter((one) => one >= 1 && one <= this.outline.tokens.length);
    this.panels = new Map([...this.panels].filter(([one]) => near.includes(one)));
    this.panel = this.panels.get(step) ?? this.panel;
    const steps = this.panels.has(step) ? near.filter((one) => !this.panels.has(one)) : [step];
    if (!steps.length) return;
    this.channel.ask("panels", { steps }, (panels) => {
      const shown = this.panel;
      for (const panel of panels) this.panels.set(panel.step, panel);
      this.fetchPanels();
      if (this.panel !== shown) this.drawSide();
    });
  }

  /** Takes the step that the server has found for an address. */
  adopt(target) {
    this.current = target.place;
    this.panel = target.panel;
    this.step = target.panel?.step ?? null;
    this.panels = new Map(target.panel ? [[this.step, target.panel]] : []);
    this.popover.hidden = true;
  }

  visit(changes) {
    this.address = { ...this.address, ...changes };
    this.channel.ask("visit", { address: this.address });
  }

  /** A click on an entry. */
  pick(place) {
    this.current = place;
    this.tab = "step";
    const step = this.outline.steps[place];
    this.choose(step, { block: this.outline.starts[step - 1] === place ? null : this.rows.get(place)?.key });
  }

  goToStep(step) {
    this.tab = "step";
    this.notice.replaceChildren();
    this.current = this.outline.starts[step - 1];
    this.choose(step);
    this.reveal(this.current);
  }

  goToFinding(finding) {
    this.current = finding.place;
    this.showDrawer(false);
    this.choose(finding.step, { finding: finding.id });
    this.reveal(finding.place);
  }

  /** Goes to a block and keeps the step, so that the block shows as it stood for that call. */
  jump(block, { text = "", step = this.step } = {}) {
    this.current = block.place;
    this.showDrawer(false);
    this.choose(step ?? this.outline.steps[block.place], { block: block.id });
    this.reveal(block.place, { block: block.number, text });
    this.scroller.element.focus({ preventScroll: true });
  }

  /** Where a move starts from: the current entry if it is near the view, or else the edge of the view. */
  startOfMove(way) {
    if (this.scroller.drawn.has(this.current)) return this.current;
    const [first, last] = this.scroller.inView();
    return way > 0 ? first - 1 : last + 1;
  }

  /** The first of the sorted places after the start of the move, or the last before it. */
  nextAmong(places, way) {
    const start = this.startOfMove(way);
    return way > 0 ? places.find((place) => place > start) : places.findLast((place) => place < start);
  }

  moveStep(way) {
    const { steps, starts } = this.outline;
    const isFiltered = Boolean(this.toolbar.filter.value);
    const places = this.scroller.places.filter((place) => isFiltered || starts[steps[place] - 1] === place);
    const others = places.filter((place) => steps[place] !== this.step);
    // After a jump to a block, the step is still that of the call which the reader came from.
    const hasJumped = this.step && steps[this.current] !== this.step;
    if (hasJumped) this.reveal(starts[this.step - 1]);
    this.goToPlace(this.nextAmong(others, way));
  }

  moveTo(trait, way) {
    const places = trait === TRAITS.request ? this.scroller.places : [...this.outline.traits.keys()];
    this.goToPlace(this.nextAmong(places.filter((place) => this.has(place, trait)), way));
  }

  goToPlace(place) {
    if (place === undefined) return this.say("There is no other in that direction.");
    this.pick(place);
    this.reveal(place);
  }

  moveFinding(way) {
    const open = this.outline.findings.filter((finding) => finding.status !== "dismissed");
    const place = this.nextAmong(open.map((finding) => finding.place).sort((one, other) => one - other), way);
    if (place === undefined) return this.say("There is no other finding in that direction.");
    this.goToFinding(open.find((finding) => finding.place === place));
  }

  fold(row, isOpen) {
    this.scroller.anchor = { place: row.place, gap: this.scroller.gapOf(row.place) };
    if (row.kind !== "agent") return this.setDepth(row, isOpen ? "folded" : "open");
    if (isOpen) this.openAgents.delete(row.key);
    else this.openAgents.add(row.key);
    if (this.current !== null && this.agentsAround(this.current).includes(row.place)) this.current = row.place;
    this.relist();
    this.scroller.redraw([row.place]);
  }

  foldStep() {
    const rows = [...this.rows.values()].filter((row) => this.outline.steps[row.place] === this.step && row.call && !row.speech);
    const isOpen = rows.some((row) => row.depth !== "folded");
    for (const row of rows) this.fold(row, isOpen);
  }

  setDepth(row, depth) {
    this.depths.set(row.key, depth);
    if (depth === "folded") this.rows.get(row.place).depth = depth;
    this.scroller.redraw([row.place]);
  }

  toggleRecord(place) {
    const { key } = this.rows.get(place);
    if (this.records.delete(key)) return this.scroller.redraw([place]);
    this.channel.tell("record", { place }, (record) => {
      this.records.set(key, record);
      this.scroller.redraw([place]);
    });
  }

  copyLink(place) {
    const url = new URL(location.href);
    for (const name of PARAMETERS) url.searchParams.delete(name);
    url.searchParams.set("block", this.rows.get(place).key);
    const showLink = () => this.say(url.href, true);
    if (!navigator.clipboard) return showLink();
    navigator.clipboard.writeText(url.href).then(() => this.say("The link is copied."), showLink);
  }

  statusOf(id) {
    return this.findings.get(id)?.status ?? null;
  }

  decide(id, status) {
    const finding = this.findings.get(id);
    const before = finding.status;
    const show = (shown) => {
      finding.status = shown;
      this.scroller.redraw([finding.place]);
      this.strip.paint();
      this.drawSide();
    };
    show(status);
    this.channel.tell("decide", { finding: id, status }, (problem) => {
      show(before);
      this.say(`The decision was not saved: ${problem}`, true);
    });
  }

  showOrigin(row, value, element) {
    const step = this.outline.steps[row.place];
    const box = element.getBoundingClientRect();
    // So that Back returns here from a jump.
    this.pick(row.place);
    this.channel.ask("origin", { place: row.place, index: value.index }, (origin) => {
      this.showPopover(originCard(this, value, origin, step), box);
    });
  }

  showKeys() {
    this.showPopover(keyList(), this.toolbar.keys.getBoundingClientRect());
  }

  showPopover(children, target) {
    const frame = this.element.getBoundingClientRect();
    this.popover.replaceChildren(...children);
    this.popover.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = this.popover;
    const top = target.bottom + height + 6 < frame.bottom ? target.bottom + 6 : target.top - height - 6;
    this.popover.style.left = `${clamp(target.left - frame.left, 0, frame.width - width)}px`;
    this.popover.style.top = `${Math.max(0, top - frame.top)}px`;
    (this.popover.querySelector("button") ?? this.popover).focus({ preventScroll: true });
  }

  filterBy(name) {
    this.visit({ show: name });
    this.current = null;
    this.relist();
    this.scroller.redraw();
  }

  searchFor(text, way) {
    if (text && text === this.address.q && this.found) return this.moveMatch(way);
    this.address = { ...this.address, q: text };
    this.scroller.redraw();
    this.countMatches(() => this.moveMatch(way));
    if (!text) this.visit({});
  }

  countMatches(then = () => {}) {
    const text = this.address.q;
    this.found = null;
    this.toolbar.matches.textContent = "";
    if (!text) return;
    this.channel.ask("search", { text }, (found) => {
      if (text !== this.address.q) return;
      this.found = { ...found, index: null };
      this.toolbar.matches.textContent = found.total ? `In ${counted(found.total, "block")}` : "Nowhere in the log";
      then();
    });
  }

  moveMatch(way) {
    const found = this.found;
    if (!found) return;
    const { matches } = found;
    if (!matches.length) return this.visit({});
    if (found.index === null) {
      const [top] = this.scroller.inView();
      found.index = Math.max(0, matches.findIndex(([place]) => place >= top));
    } else {
      found.index = (found.index + way + matches.length) % matches.length;
    }
    const [place, number, id] = matches[found.index];
    this.toolbar.matches.textContent = `${figure(found.index + 1)} of ${counted(found.total, "block")}`;
    this.current = place;
    this.tab = "step";
    this.choose(this.outline.steps[place], { block: id });
    this.reveal(place, { block: number, text: this.address.q.trim() });
  }

  showTab(name) {
    this.tab = name;
    this.drawSide();
  }

  /** On a narrow screen the panel slides over the transcript. */
  showDrawer(isOpen) {
    this.side.classList.toggle("drawn-out", isOpen);
  }

  /** Draws all that depends on the chosen step. */
  drawSide() {
    const controls = () => [...this.side.querySelectorAll("button, a")];
    const focused = controls().indexOf(this.side.getRootNode().activeElement);
    const scrolled = this.side.lastChild?.scrollTop ?? 0;
    this.side.replaceChildren(...drawPanel(this));
    this.side.lastChild.scrollTop = scrolled;
    controls()[focused]?.focus({ preventScroll: true });
    this.element.dataset.step = this.panel?.step ?? "";
    for (const [place, element] of this.scroller.drawn) this.decorate(place, element);
    this.scroller.update();
  }

  say(message, stays = false) {
    clearTimeout(this.noticeTimer);
    const dismiss = () => this.notice.replaceChildren();
    this.notice.replaceChildren(message, labelled(button("", dismiss, "✕"), "Close"));
    if (!stays) this.noticeTimer = setTimeout(dismiss, 5000);
  }

  onKey(event) {
    const target = event.composedPath()[0];
    if (!this.outline || event.ctrlKey || event.metaKey || event.altKey || target.matches?.("input, textarea, select")) return;
    if (event.key === "Escape") {
      if (!this.popover.hidden) this.scroller.element.focus({ preventScroll: true });
      this.popover.hidden = true;
      this.showDrawer(false);
    } else if (Object.hasOwn(ACTIONS, event.key)) {
      event.preventDefault();
      // Streamlit has its own uses for r and c.
      event.stopPropagation();
      ACTIONS[event.key](this);
    }
  }
}

function addressInUrl() {
  const parameters = new URLSearchParams(location.search);
  return Object.fromEntries(PARAMETERS.filter((name) => parameters.has(name)).map((name) => [name, parameters.get(name)]));
}

const readers = new WeakMap();

// Streamlit calls this whenever the data changes, and calls what it returns when the component is removed.
export default function ({ parentElement, data, setStateValue }) {
  if (!readers.has(parentElement)) readers.set(parentElement, new Reader(parentElement));
  const reader = readers.get(parentElement);
  reader.channel.send = setStateValue;
  reader.receive(data);
  return () => reader.close();
}
