"""The timeline without a script: as inline SVG, and as lines of text."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any

from markupsafe import Markup

from inview.models.context.steps import Step
from inview.models.results.analysis import Analysis
from inview.models.rules.findings import Finding
from inview.viewer.report.markup import swatch, tag
from inview.viewer.wording import palette, phrases

_WIDTH, _HEIGHT = 920, 320
_LEFT, _TOP, _BOTTOM = 46, 44, 286
_MOST_BARS = 220
_MOST_LINES = 24
_LINE_LENGTH = 32
_HATCH = Markup(
    '<pattern id="hatch" width="4" height="4" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
    f'<path d="M0 0h4v4H0z" fill="{palette.NEUTRAL}22"/><path d="M0 0h1v4H0z" fill="{palette.NEUTRAL}"/></pattern>'
)
# Each mark's sign, its CSS class, and how far down the chart it is drawn.
_MARKS = {"cut": ("▼", "warning", 12), "finding": ("◆", "error", 24), "failed call": ("✕", "error", 36)}


@dataclass(frozen=True)
class _Bar:
    """The largest of some neighbouring steps, with whatever happened at any of them."""

    first: int
    last: int
    step: Step
    marks: list[str]

    @property
    def steps(self) -> str:
        return phrases.spans(((self.first, self.last),))


def _bars(analysis: Analysis, findings: Sequence[Finding], most: int) -> Iterator[_Bar]:
    marked = {
        "cut": {cut.step for cut in analysis.cuts},
        "finding": {finding.step for finding in findings if finding.reaches("warning")},
        "failed call": {step.number for step in analysis.steps if step.call.error},
    }
    size = ceil(len(analysis.steps) / most)
    for start in range(0, len(analysis.steps), size):
        group = analysis.steps[start : start + size]
        marks = [name for name, numbers in marked.items() if any(step.number in numbers for step in group)]
        yield _Bar(group[0].number, group[-1].number, max(group, key=lambda step: step.input_tokens), marks)


def timeline_text(analysis: Analysis, findings: Sequence[Finding]) -> str:
    bars = list(_bars(analysis, findings, _MOST_LINES))
    top = analysis.peak.input_tokens or 1
    width = max(5, *(len(bar.steps) for bar in bars))
    lines = [f"{'Steps':>{width}}  Largest input, in tokens"]
    for bar in bars:
        drawn = "█" * round(_LINE_LENGTH * bar.step.input_tokens / top)
        size = phrases.input_size(bar.step)
        lines.append(f"{bar.steps:>{width}}  {drawn:<{_LINE_LENGTH}} {size:>10}  {', '.join(bar.marks)}".rstrip())
    return "\n".join(lines)


def timeline_svg(analysis: Analysis, findings: Sequence[Finding]) -> Markup:
    bars = list(_bars(analysis, findings, _MOST_BARS))
    tallest = max(max(bar.step.input_tokens, bar.step.estimated_tokens) for bar in bars) or 1
    window = analysis.budgets[analysis.peak.number - 1].window
    # A window far above the input would flatten every bar.
    drawn_window = window if window and window <= 2 * tallest else 0
    top = max(tallest, drawn_window)
    pitch = (_WIDTH - _LEFT) / max(len(bars), 12)
    scale = (_BOTTOM - _TOP) / top
    outlines = _outlines(bars, pitch, scale)
    shapes = [_HATCH, *_axes(bars, top, pitch, scale)]
    shapes += [tag("path", d=path, fill=palette.SOURCES.get(name, "url(#hatch)")) for name, path in outlines.items()]
    if drawn_window:
        shapes.append(tag("path", d=f"M{_LEFT} {_BOTTOM - drawn_window * scale:.1f}H{_WIDTH}", cls="window"))
    shapes += _marks_and_hints(bars, pitch)
    caption = "Input tokens at each step."
    if drawn_window:
        caption += f" The window at the peak, dashed, is {window:,}."
    elif window:
        caption += f" The window at the peak is {window:,}."
    if len(bars) < len(analysis.steps):
        caption += " Each bar is the largest of several neighbouring steps."
    if len(analysis.trace.agents) > 1:
        caption += " The calls of all agents are drawn, and each agent has a window of its own."
    svg = tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", **{"aria-label": caption})
    return tag("figure", svg, _legend(bars, outlines), tag("figcaption", caption, cls="dim"))


def _marks_and_hints(bars: list[_Bar], pitch: float) -> Iterator[Markup]:
    for place, bar in enumerate(bars):
        left = _LEFT + place * pitch
        for name in bar.marks:
            sign, cls, y = _MARKS[name]
            yield _text(sign, left + pitch / 2, y, cls)
        hint = tag("title", f"Step {bar.step.number}: {phrases.input_size(bar.step)} tokens")
        yield tag("path", hint, d=f"M{left:.1f} 0h{pitch:.1f}V{_BOTTOM}H{left:.1f}", cls="hint")


def _legend(bars: list[_Bar], drawn_sources: Container[str]) -> Markup:
    keys = [swatch(name, palette.SOURCES) for name in ("unrecorded", *palette.SOURCES) if name in drawn_sources]
    for name, (sign, cls, _) in _MARKS.items():
        if any(name in bar.marks for bar in bars):
            keys.append(tag("span", tag("span", sign, cls=cls), f" {name}"))
    return tag("div", *keys, cls="legend")


def _outlines(bars: list[_Bar], pitch: float, scale: float) -> dict[str, str]:
    """The bars, as one SVG path for each source. That keeps the file small."""
    outlines: dict[str, str] = {}
    width = pitch * (0.86 if pitch > 6 else 1)
    for place, bar in enumerate(bars):
        left = _LEFT + place * pitch + (pitch - width) / 2
        level = float(_BOTTOM)
        sources: Mapping[Any, int] = bar.step.by_source
        for name, tokens in {"unrecorded": bar.step.unrecorded_tokens or 0, **sources}.items():
            if tokens > 0:
                rectangle = f"M{left:.1f} {level:.1f}h{width:.1f}v{-tokens * scale:.1f}h{-width:.1f}z"
                outlines[name] = outlines.get(name, "") + rectangle
                level -= tokens * scale
    return outlines


def _axes(bars: list[_Bar], top: int, pitch: float, scale: float) -> Iterator[Markup]:
    for tokens in range(0, top + 1, _round_above(top / 6)):
        y = _BOTTOM - tokens * scale
        yield tag("path", d=f"M{_LEFT} {y:.1f}H{_WIDTH}", cls="grid")
        yield _text(_axis_label(tokens), _LEFT - 6, y + 4, "end")
    every = _round_above(len(bars) / 16)
    # Under a narrow last bar, a label would run off the edge.
    labelled = len(bars) - 1 if pitch < 20 else len(bars)
    for place in range(every - 1, labelled, every):
        yield _text(bars[place].last, _LEFT + (place + 0.5) * pitch, _BOTTOM + 15)
    yield _text("Step", (_LEFT + _WIDTH) / 2, _HEIGHT - 3)


def _axis_label(tokens: int) -> str:
    if tokens >= 10**6:
        return f"{tokens / 10**6:g}M"
    if tokens >= 1000:
        return f"{tokens / 1000:g}k"
    return str(tokens)


def _text(text: object, x: float, y: float, cls: str = "") -> Markup:
    return tag("text", text, x=f"{x:.0f}", y=f"{y:.0f}", cls=cls)


def _round_above(least: float) -> int:
    """The first of 1, 2, 5, 10, 20, 50… that is at least `least`."""
    power = int(10 ** floor(log10(max(least, 1))))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
