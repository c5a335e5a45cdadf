"""Questions needed to recover the truth: as `suggest` ranks them, and at random.

Exits with 1 unless the suggestions need fewer.
"""

import sys

import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import stats

import credo

PROBLEMS, PROBS, COEFFICIENTS, ROWS = 20, [0.1, 0.5, 0.9], 4, 24


def regression(x):
    means = credo.hyper("m", shape=COEFFICIENTS)
    b = numpyro.sample("b", dist.Normal(means, credo.hyper("s", shape=COEFFICIENTS, lower=0)))
    numpyro.sample("y", dist.Normal(x @ b, credo.hyper("noise", lower=0)))


def questions_needed(seed, is_guided):
    """Each covariate is present in a third of the rows. Answers are exact, from a closed form."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(ROWS, COEFFICIENTS)) * (random.random((ROWS, COEFFICIENTS)) < 1 / 3)
    x[:, 0] = 1
    means, scales = random.normal(0, 5, COEFFICIENTS), random.uniform(0.7, 2, COEFFICIENTS)
    noise, model = random.uniform(0.7, 2), credo.Model.from_function(regression, x)
    exact = stats.norm(x @ means, np.sqrt(x**2 @ scales**2 + noise**2)).ppf(np.c_[PROBS]).T
    questions = [credo.Quantiles(f"y[{row}]", PROBS) for row in range(ROWS)]
    questions += [credo.Quantiles("b[0]", PROBS)]  # only this tells the intercept from the noise
    answers = dict(
        zip(questions, [*exact, stats.norm(means[0], scales[0]).ppf(PROBS)], strict=True)
    )
    order = [questions[at] for at in random.permutation(len(questions))]
    asked = order[:1]
    while True:
        learned = credo.elicit(model, [q.with_answer(answers[q]) for q in asked], seed=seed)
        found = learned.hyperparameters
        errors = [
            *(found["m"] - means) / scales,
            *found["s"] / scales - 1,
            found["noise"] / noise - 1,
        ]
        if np.abs(errors).max() < 0.1 or len(asked) == len(questions):
            return len(asked)
        rest = [question for question in order if question not in asked]
        asked.append(
            credo.suggest(model, learned, questions).questions[0] if is_guided else rest[0]
        )


if __name__ == "__main__":
    guided, blind = (
        [questions_needed(seed, way) for seed in range(PROBLEMS)] for way in (True, False)
    )
    print(f"suggested: mean {np.mean(guided):.2f}, most {max(guided)}")
    print(f"at random: mean {np.mean(blind):.2f}, most {max(blind)}")
    print(f"fewer in {np.less(guided, blind).sum()}, more in {np.greater(guided, blind).sum()}")
    sys.exit(bool(np.mean(guided) >= np.mean(blind)))
