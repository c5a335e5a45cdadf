"""Do a model's one-off work ahead of the verbs."""

from credo.density.compiled import Compiled
from credo.models.model import Model
from credo.sampling.layout import Layout
from credo.sampling.mcmc import prepare


def compile(model: Model) -> Model:
    """Return a snapshot of a model and its data, traced and compiled for repeated runs.

    Every verb accepts it. Its `with_data` and `with_priors` return new snapshots, which compile
    nothing as long as the shapes are the same.
    """
    snapshot = Compiled.of(model)
    if snapshot.density:
        prepare(snapshot.density, width=Layout.of(snapshot.density, None, None, None).width)
    return snapshot
