"""One model, three verbs: learn its priors from an expert, find its mode, sample its posterior."""

import sys
from pathlib import Path

import numpy as np
from toy_regression import EXPERT, QUESTIONS, Regression, X

import credo


def main(folder):
    learned = credo.elicit(Regression(X), credo.answer(QUESTIONS, EXPERT), seed=1)
    print(learned, end="\n\n")

    x = np.array([0.5, 0.9, 1.2, 1.6, 2.0, 2.3, 2.7, 3.0])
    y = np.array([2.1, 5.0, 3.2, 6.4, 4.9, 8.3, 6.6, 9.0])
    model = Regression(x, y).with_priors(learned)
    fit = credo.optimize(model, seed=1)
    print(fit, end="\n\n")

    trace = credo.sample(model, seed=1)
    print(trace, end="\n\n")

    figures = {
        "feedback": credo.plots.feedback(learned),
        "profiles": credo.plots.profiles(credo.profile(model, fit)),
        "prior_posterior": credo.plots.prior_posterior(model, trace),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png")
    print(f"Saved {len(figures)} plots in {folder}/")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "figures"))
