"""Learn the toy regression's priors from the illustrative expert, and save the plots."""

import sys
import time
from pathlib import Path

from toy_regression import EXPERT, QUESTIONS, Regression, X

import credo

PLOTS = ["averaging", "feedback", "joint", "loss", "marginals", "paths", "predictive", "starts"]


def main(folder):
    began = time.perf_counter()
    learned = credo.elicit(Regression(X), credo.answer(QUESTIONS, EXPERT), seed=1)
    print(f"{learned}\n\nLearned in {time.perf_counter() - began:.2f} s, compiling included.")

    folder.mkdir(parents=True, exist_ok=True)
    for name in PLOTS:
        getattr(credo.plots, name)(learned).savefig(folder / f"{name}.png")
    print(f"Saved {len(PLOTS)} plots in {folder}/")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "figures"))
