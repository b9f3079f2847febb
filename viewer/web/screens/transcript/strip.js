// The whole run at a glance: each step's input tokens, with cuts, failures and findings. It moves the transcript.

const STRIP_LANE = 11;

class Strip {
  constructor(reader) {
    this.reader = reader;
    this.canvas = el("canvas");
    this.inView = el("div.in-view");
    this.cursor = el("div.cursor");
    this.tip = el("div.tip");
    const attributes = { tabindex: 0, role: "slider", "aria-label": "Step", "aria-valuemin": 1 };
    this.element = withAttributes(el("div.strip", this.canvas, this.inView, this.cursor, this.tip), attributes);
    this.element.addEventListener("pointerdown", (event) => this.element.setPointerCapture(event.pointerId));
    this.element.addEventListener("pointermove", (event) => this.hover(event));
    this.element.addEventListener("pointerup", (event) => reader.goToStep(this.stepAt(event)));
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    this.observer = new ResizeObserver(() => this.paint());
    this.observer.observe(this.element);
  }

  get count() {
    return this.reader.outline.tokens.length;
  }

  /** The step under the pointer. Where steps are thinner than it can aim, a marked one close by is preferred. */
  stepAt(event) {
    const box = this.element.getBoundingClientRect();
    const step = clamp(Math.ceil(((event.clientX - box.left) / box.width) * this.count), 1, this.count);
    const reach = Math.floor((4 * this.count) / box.width);
    const near = [...this.events.keys()].filter((marked) => Math.abs(marked - step) <= reach);
    return near.sort((one, other) => Math.abs(one - step) - Math.abs(other - step))[0] ?? step;
  }

  hover(event) {
    const step = this.stepAt(event);
    const kinds = [...(this.events.get(step) ?? [])];
    this.tip.textContent = [`Step ${step}`, `${figure(this.reader.outline.tokens[step - 1])} tokens`, ...kinds].join(" · ");
    const box = this.element.getBoundingClientRect();
    this.tip.style.left = `${clamp(event.clientX - box.left - this.tip.offsetWidth / 2, 0, box.width - this.tip.offsetWidth)}px`;
    if (event.buttons) this.reader.scroller.scrollTo(this.reader.outline.starts[step - 1], 40);
  }

  onKey(event) {
    const step = this.reader.step ?? 0;
    const leap = Math.ceil(this.count / 10);
    const targets = { ArrowRight: step + 1, ArrowLeft: step - 1, PageDown: step + leap, PageUp: step - leap, Home: 1, End: this.count };
    if (!(event.key in targets)) return;
    event.preventDefault();
    this.reader.goToStep(clamp(targets[event.key], 1, this.count));
  }

  /** What is marked at each step. */
  collectEvents() {
    const { traits, steps, findings } = this.reader.outline;
    this.events = new Map();
    const add = (step, kind) => this.events.set(step, (this.events.get(step) ?? new Set()).add(kind));
    traits.forEach((letters, place) => {
      if (letters.includes(TRAITS.cut)) add(steps[place], "cut");
      if (letters.includes(TRAITS.failure)) add(steps[place], "failure");
    });
    for (const finding of findings) {
      if (finding.status !== "dismissed") add(finding.step, finding.severity);
    }
  }

  paint() {
    if (!this.reader.outline) return;
    this.collectEvents();
    const { clientWidth: width, clientHeight: height } = this.element;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(this.element);
    const colour = (name) => style.getPropertyValue(`--${name}`);
    const { tokens, starts, inside } = this.reader.outline;
    const stepWidth = width / tokens.length;
    const floor = height - 5;
    const peak = tokens.reduce((most, count) => Math.max(most, count), 1);
    tokens.forEach((count, index) => {
      const tall = Math.max(1, (count / peak) * (floor - STRIP_LANE));
      pen.fillStyle = colour(starts[index] in inside ? "subagent-bar" : "bar");
      pen.fillRect(index * stepWidth, floor - tall, stepWidth > 4 ? stepWidth - 1 : Math.max(1, stepWidth), tall);
    });
    for (const kind of ["cut", "failure", "note", "warning", "error"]) {
      pen.fillStyle = colour(kind === "failure" ? "error" : kind);
      for (const [step, kinds] of this.events) {
        if (!kinds.has(kind)) continue;
        const left = (step - 1) * stepWidth;
        if (kind === "cut") pen.fillRect(left - 1, STRIP_LANE, 2, floor - STRIP_LANE);
        else if (kind === "failure") pen.fillRect(left, floor + 1, Math.max(2, stepWidth - 1), 4);
        else pen.fill(dot(clamp(left + stepWidth / 2, 4, width - 4), 5));
      }
    }
  }

  /** Shows the chosen step and the steps that are in view. */
  follow(firstInView, lastInView) {
    const cover = (element, first, last) => {
      element.style.left = `${((first - 1) / this.count) * 100}%`;
      element.style.width = `${((last - first + 1) / this.count) * 100}%`;
    };
    const step = this.reader.step;
    cover(this.inView, Math.min(firstInView, lastInView), Math.max(firstInView, lastInView));
    this.cursor.hidden = !step;
    if (step) cover(this.cursor, step, step);
    withAttributes(this.element, { "aria-valuemax": this.count, "aria-valuenow": step ?? 1 });
  }
}

function dot(x, y) {
  const path = new Path2D();
  path.arc(x, y, 3.5, 0, 2 * Math.PI);
  return path;
}
