"""From a changed answer to the redrawn plot, in a real page."""

import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import toy_regression as toy
from interviews import chromium, served, settle

import credo

EXAMPLES = Path(toy.__file__).parent
CHANGES, PAUSE = 20, 1.0  # seconds; too short for the last change's advice to be finished
STOPWATCH = """() => {
  const feedback = document.getElementById("feedback"), before = feedback.dataset.revision;
  window.lap = new Promise((resolve) => {
    let began;
    document.addEventListener("keydown", () => { began = performance.now(); }, { once: true });
    new MutationObserver((_, observer) => {
      if (feedback.dataset.revision === before) return;
      observer.disconnect();
      requestAnimationFrame(() => resolve((performance.now() - began) / 1000));
    }).observe(feedback, { attributeFilter: ["data-revision"] });
  });
}"""


def laps(browser, model, answers, sheet, *options):
    """Each change moves one quantile by 20% to 80% of the way to a neighbour."""
    random, times = np.random.default_rng(0), []
    credo.write_judgements([replace(each, expert="A") for each in answers], sheet)
    with served(model, sheet, *options) as (_, address):
        page = browser.new_page()
        began = time.perf_counter()
        page.goto(f"{address}?expert=A")
        page.wait_for_selector("#feedback[data-revision]")
        first = time.perf_counter() - began
        settle(page)
        for _ in range(CHANGES):
            which = random.integers(len(answers))
            values = answers[which].values
            at = random.integers(len(values) - 1)
            at, other = random.permutation([at, at + 1])
            values[at] += random.uniform(0.2, 0.8) * (values[other] - values[at])
            page.locator("#questions button").nth(int(which)).click()
            page.locator("#editor .number").nth(int(at)).fill(str(values[at]))
            page.evaluate(STOPWATCH)
            page.keyboard.press("Enter")
            times.append(page.evaluate("window.lap"))
            time.sleep(PAUSE)
        page.close()
    return first, np.median(times), max(times)


def main():
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        (data := Path(name, "x.json")).write_text(json.dumps({"x": toy.X.tolist()}))
        options = "--data", data, "--ask", f"{toy.__file__}:QUESTIONS"
        growth = credo.read_judgements(EXAMPLES / "growth/answers.csv")
        cases = {
            "toy": (
                0.5,
                f"{toy.__file__}:Regression",
                credo.answer(toy.QUESTIONS, toy.EXPERT),
                options,
            ),
            "growth": (2.0, f"{EXAMPLES}/growth/model.py:Growth", growth, ()),
        }
        missed = False
        for case, (target, model, answers, options) in cases.items():
            first, median, most = laps(browser, model, answers, Path(name, f"{case}.csv"), *options)
            print(f"{case}: first plot {first:.1f} s, median {median:.2f} s, slowest {most:.2f} s")
            missed |= median >= target
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
