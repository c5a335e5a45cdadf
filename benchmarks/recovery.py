"""Accuracy over seeds on the toy regression.

Exits with 1 if a target is missed.
"""

import sys

import toy

import credo

SEEDS = range(10)


def accuracy():
    missed = False
    for scale, shift in [(1, 0), (1e4, 0), (1e-4, 0), (1, 1e6)]:
        fits = (credo.elicit(toy.TOY, toy.exact(scale, shift), seed=seed) for seed in SEEDS)
        worst = max(toy.worst_error(fit.hyperparameters, scale, shift) for fit in fits)
        print(f"exact answers x {scale:g} + {shift:g}: worst error {worst:.1%} (target 5%)")
        missed |= worst > 0.05
    fits = [credo.elicit(toy.TOY, toy.expert(), seed=seed).hyperparameters for seed in SEEDS]
    error = max(map(toy.expert_error, fits))
    least = min(fit[f"sigma{i}"] for fit in fits for i in range(3))
    print(f"expert: RMS error {error:.4f} (target 0.013), least scale {least:.2f} (target 0.25)")
    return missed or error > 0.013 or least < 0.25


if __name__ == "__main__":
    sys.exit(accuracy())
