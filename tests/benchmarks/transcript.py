"""Times the transcript in Chromium: to its first text, and to change step.

    python tests/benchmarks/transcript.py [CALLS...]

The first visit analyses the trace. A change of step lasts from the key until the panel and the greying show that step.
Keys are pressed a second apart.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).parents[1] / "support"))

import made_up

from browsing import CHROMIUM
from serving import viewer

PRESS = """async ([key, step]) => {
  await new Promise((resume) => setTimeout(resume, 1000));
  const reader = document.querySelector("[data-testid=stBidiComponentIsolated]").shadowRoot.querySelector(".reader");
  const start = performance.now();
  document.dispatchEvent(new KeyboardEvent("keydown", { key }));
  while (reader.dataset.step != step || !reader.querySelector(".row.chosen")) await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""


def seconds_to_first_text(page, url):
    start = time.perf_counter()
    page.goto(url)
    page.locator(".row .head").first.wait_for(timeout=600_000)
    return time.perf_counter() - start


def measure(browser, folder, calls):
    log = made_up.session(folder / f"{calls}.jsonl", calls)
    with viewer(log, "--store", folder / f"{calls}.duckdb") as root, browser.new_page() as page:
        url = f"{root}/transcript?trace=session-0&step={calls - 50}"
        first = seconds_to_first_text(page, url)
        again = statistics.median(seconds_to_first_text(page, url) for _ in range(3))
        near = statistics.median(page.evaluate(PRESS, ["j", calls - 49 + press]) for press in range(10))
        far = statistics.median(page.evaluate(PRESS, ends) for ends in [["g", 1], ["G", calls]] * 3)
    print(
        f"{calls:,} calls: first text in {first:.1f} s, and {again:.1f} s once analysed; "
        f"the next step in {near:.0f} ms, and the far end in {far:.0f} ms"
    )


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM) as chromium,
    ):
        for count in map(int, sys.argv[1:] or (300, 5000)):
            measure(chromium, Path(scratch), count)
