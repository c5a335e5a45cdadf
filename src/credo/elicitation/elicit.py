"""The `elicit` verb and its dry run."""

import warnings
from collections.abc import Iterable
from concurrent.futures import Executor

from credo.elicitation.default import LeastSquares
from credo.elicitation.fit import Method, Run
from credo.elicitation.learning import Settings, answered, learn
from credo.elicitation.least_squares.search import Earlier
from credo.elicitation.study import Study
from credo.errors import ConvergenceWarning, InputError
from credo.judgements.base import Judgement
from credo.models.model import Model
from credo.models.summary import observed_sites
from credo.results.elicitation import Elicitation
from credo.results.plan import Plan
from credo.runtime.progress import Progress
from credo.runtime.seeds import resolve_seed
from credo.runtime.tasks import engaged


def elicit(
    model: Model,
    judgements: Judgement | Iterable[Judgement],
    *,
    method: Method | None = None,
    flow: str | Iterable[str] = (),
    start: Elicitation | None = None,
    replicates: int = 1,
    imprecision: float | None = None,
    carry_imprecision: bool = False,
    check: bool = True,
    seed: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Elicitation:
    """Learn a model's hyperparameters, so that it implies what an expert has said.

    Args:
        method: `LeastSquares()`, the default, or `GradientDescent()`.
        flow: Sites whose joint prior is to be a normalising flow, in place of their families.
        start: An earlier result for this model. The search sets out from it, and looks further
            only if the fit there is clearly worse than it was. That is quick after a small change.
        replicates: Independent fits, run in parallel. The prior is their average, with more weight
            on the better fits.
        imprecision: The typical error in a stated probability, such as 0.03, which sets the
            hyperparameters' intervals. By default it is estimated from the fit.
        carry_imprecision: Average the prior over answers that are off by that much.
        check: Search for the fewest statements to `revisit`. If False, they are all that are unmet.
        seed: Fresh, and recorded in the result, if absent.
        progress: By default a fit shows progress after a second, in a terminal or a notebook.
        executor: Where replicates run; by default on threads.

    Warns:
        ConvergenceWarning: For each of the result's `doubts`.
    """
    settings = Settings(method or LeastSquares(), replicates, imprecision, carry_imprecision, check)
    study = answered(settings.study(model, judgements, flow))
    with engaged(executor) as executor, Progress(progress) as bars:
        run = Run(resolve_seed(seed), 0, bars, "elicit", _earlier(study, start, settings))
        result = learn(study, settings, run, executor)
    for doubt in result.doubts:
        warnings.warn(doubt, ConvergenceWarning, stacklevel=2)
    return result


def _earlier(study: Study, start: Elicitation | None, settings: Settings) -> Earlier | None:
    if start is None:
        return None
    if not isinstance(start, Elicitation):
        raise InputError(f"start must be a result of elicit, not {start!r}.")
    if not isinstance(settings.method, LeastSquares) or settings.replicates > 1:
        raise InputError("start suits one fit by least squares. Gradient descent has its Starts.")
    return Earlier(study.located(start.prior.mixture.heaviest), start.error)


def dry_run(
    model: Model,
    judgements: Judgement | Iterable[Judgement],
    *,
    method: Method | None = None,
    flow: str | Iterable[str] = (),
    replicates: int = 1,
) -> Plan:
    """Make the checks of `elicit` and list what it would do, without compiling or fitting.

    Questions that have no answers yet are welcome.
    """
    settings = Settings(method or LeastSquares(), replicates)
    study = settings.study(model, judgements, flow)
    shapes = study.scenarios.shapes
    return Plan(
        model=study.scenarios.base.source.name,
        observed=observed_sites(study.found),
        hyperparameters=study.hypers,
        unjudged=[name for name in study.hypers if name not in study.coordinates.shapes],
        sites=study.found.shapes,
        outcomes=sorted(study.scenarios.base.graph.of_single_cases),
        judgements=study.judgements,
        target_shapes=[shapes[numbers[0]] for numbers in study.scenarios.quantities],
        statements=len(study.claims),
        method=settings.method,
        replicates=replicates,
    )
