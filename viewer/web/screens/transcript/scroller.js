// A list of any length that draws only the rows near the view. Heights are guessed until a row has been drawn.

const MARGIN_PIXELS = 700;

class Scroller {
  /** `draw` gives a place's element, `guess` its height, and `onMove` hears which places are drawn. */
  constructor({ draw, guess, onMove }) {
    Object.assign(this, { draw, guess, onMove });
    this.window = el("div.window");
    this.sheet = el("div.sheet", this.window);
    this.element = withAttributes(el("div.scroller", this.sheet), { tabindex: 0, role: "region", "aria-label": "Transcript" });
    this.places = [];
    this.offsets = [0];
    this.heights = new Map();
    this.drawn = new Map();
    // The row that is held still while others change height, and how far below the top of the view it is.
    this.anchor = { place: 0, gap: 0 };
    this.ownScrollTop = 0;
    this.element.addEventListener("scroll", () => this.scrolled());
    this.observer = new ResizeObserver(() => this.update());
    this.observer.observe(this.element);
  }

  /** Sets the places that are listed, in order. */
  list(places) {
    this.places = places;
    this.measure();
    this.update();
  }

  /** Has these places drawn anew; with none given, all. */
  redraw(places = [...this.drawn.keys()]) {
    for (const place of places) {
      const old = this.drawn.get(place);
      if (!old) continue;
      const hadFocus = old.contains(old.getRootNode().activeElement);
      const fresh = this.draw(place);
      old.replaceWith(fresh);
      this.drawn.set(place, fresh);
      if (hadFocus) (fresh.querySelector(".head") ?? this.element).focus({ preventScroll: true });
    }
    this.update();
  }

  /** Forgets all that was drawn, for when places have come to mean other entries. */
  reset() {
    this.heights.clear();
    this.drawn.clear();
    this.window.replaceChildren();
  }

  scrollTo(place, gap) {
    this.anchor = { place, gap };
    this.update();
  }

  /** How far below the top of the view a place is. */
  gapOf(place) {
    return this.offsets[this.indexOf(place)] - this.element.scrollTop;
  }

  /** The first and the last place in view. */
  inView() {
    const top = this.element.scrollTop;
    return [top + 4, top + this.element.clientHeight - 4].map((offset) => this.places[this.indexAt(offset)] ?? 0);
  }

  scrolled() {
    const top = this.element.scrollTop;
    if (Math.abs(top - this.ownScrollTop) < 1 || !this.places.length) return;
    // A row that is drawn has its true height, so it is the better one to hold still.
    let index = this.indexAt(top);
    const last = this.indexAt(top + this.element.clientHeight);
    const measured = this.places.slice(index, last + 1).findIndex((place) => this.heights.has(place));
    index += Math.max(0, measured);
    this.anchor = { place: this.places[index], gap: this.offsets[index] - top };
    this.ownScrollTop = top;
    this.update();
  }

  update() {
    if (!this.element.isConnected) return;
    // Drawing corrects the heights, which can bring more rows into view.
    for (let pass = 0; pass < 4; pass++) {
      const top = clamp(this.wantedTop(), 0, Math.max(0, this.offsets.at(-1) - this.element.clientHeight));
      const first = this.indexAt(top - MARGIN_PIXELS);
      const last = this.indexAt(top + this.element.clientHeight + MARGIN_PIXELS);
      this.mount(this.places.slice(first, last + 1));
      const changed = this.readHeights();
      if (changed) this.measure();
      this.window.style.top = `${this.offsets[first]}px`;
      if (!changed) break;
    }
    this.sheet.style.height = `${this.offsets.at(-1)}px`;
    // The user may have scrolled since the last event, and that distance is kept.
    const top = this.wantedTop() + this.element.scrollTop - this.ownScrollTop;
    if (Math.abs(top - this.element.scrollTop) >= 1) this.element.scrollTop = top;
    this.ownScrollTop = this.element.scrollTop;
    this.anchor.gap = this.gapOf(this.anchor.place);
    this.onMove();
  }

  wantedTop() {
    return this.offsets[this.indexOf(this.anchor.place)] - this.anchor.gap;
  }

  /** Rows that stay are not touched, so that a selection of text and the focus survive scrolling. */
  mount(places) {
    const wanted = new Set(places);
    for (const [place, element] of this.drawn) {
      if (wanted.has(place)) continue;
      if (element.contains(element.getRootNode().activeElement)) this.element.focus({ preventScroll: true });
      element.remove();
      this.drawn.delete(place);
    }
    let before = null;
    for (const place of places) {
      if (!this.drawn.has(place)) {
        this.drawn.set(place, this.draw(place));
        if (before) before.after(this.drawn.get(place));
        else this.window.prepend(this.drawn.get(place));
      }
      before = this.drawn.get(place);
    }
  }

  readHeights() {
    let changed = false;
    for (const [place, element] of this.drawn) {
      const { height } = element.getBoundingClientRect();
      if (Math.abs(height - this.heightOf(place)) > 0.1) changed = true;
      if (!element.classList.contains("pending")) this.heights.set(place, height);
    }
    return changed;
  }

  heightOf(place) {
    return this.heights.get(place) ?? this.guess(place);
  }

  measure() {
    this.offsets = [0];
    for (const place of this.places) this.offsets.push(this.offsets.at(-1) + this.heightOf(place));
  }

  indexAt(offset) {
    return clamp(lastAtMost(this.offsets, offset), 0, this.places.length - 1);
  }

  /** The index of a place or, if it is not listed, of the listed one before it. */
  indexOf(place) {
    return Math.max(0, lastAtMost(this.places, place));
  }
}
