"""What a report says of each kind of result."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from credo import plots
from credo.errors import InputError
from credo.models.flows import WEIGHTS
from credo.models.model import Model
from credo.reporting.blocks import Block, code, figure, heading, table, text
from credo.results.elicitation import Elicitation
from credo.results.optimum import Optimum
from credo.results.panel import Panel
from credo.results.profiles import Profiles
from credo.results.ranking import Ranking
from credo.results.sections import Sections, Summarised
from credo.results.trace import Trace
from credo.simulation.predict import predict
from credo.simulation.prior import Prior
from credo.text import counted, listing

_PREDICTIONS, _MOST_PREDICTED = 400, 2**24


def chapter(result: Any, model: Any) -> tuple[str, list[Block]]:
    """Its title and its blocks."""
    match result:
        case Elicitation():
            return result._sections()[0][0], list(_elicitation(result))
        case Panel():
            return result._sections()[0][0], list(_panel(result))
        case Prior():
            return "Prior", list(_prior(result))
        case Optimum():
            return result._sections()[0][0], list(_optimum(result, model))
        case Summarised():
            sections = result._sections()
            return sections[0][0], [*_summary(sections), *_plots(result)]
        case xr.DataTree() if "method" in result.attrs and "posterior" in result.children:
            trace = Trace(result.to_dataset(), dict(result.children))
            if found := trace._sections():
                return found[0][0], list(_trace(trace, dict(found), model))
        case xr.DataTree() if {"prior_predictive", "posterior_predictive"} & set(result.children):
            return f"Predictions of {result.attrs.get('model', 'a model')}", _predictions(result)
    raise InputError(f"report takes what Credo's verbs return, not this {type(result).__name__}.")


def _summary(sections: Sections) -> Iterator[Block]:
    for at, (title, body) in enumerate(sections):
        if len(body) and title != "Doubts":
            yield from [heading(title)] if at else []
            yield table(body) if not isinstance(body, str) else text(body) if at else code(body)


def _plots(result: Any) -> Iterator[Block]:
    if isinstance(result, Profiles):
        caption = "How much worse the best fit becomes as each parameter is moved."
        yield figure(caption, plots.profiles, result)
    if isinstance(result, Ranking):
        yield figure("The best family.", plots.marginals, result)


def _elicitation(result: Elicitation) -> Iterator[Block]:
    sections, unmet = dict(result._sections()), len(result.unmet)
    yield text(
        f"The priors were fitted so that the model implies what was said. Across "
        f"{counted(len(result.feedback), 'statement')}, the probability that was stated and the "
        f"one that the model gives differ by {100 * result.error:.1f} percentage points (root mean "
        "square). " + (f"The model cannot meet {unmet} of them." if unmet else "All are met.")
    )
    yield heading("Who said what")
    yield from _said(result)
    yield figure(
        "Dots are what was said, and curves what the model implies.", plots.feedback, result
    )
    if revisit := sections["To revisit, so that all the others can be met"]:
        yield text(f"All the other statements could be met if these were revised.\n{revisit}")
    yield heading("The priors")
    yield from _prior(result.prior)
    yield heading("What the priors imply")
    yield figure("Each quantity that was asked about, before any data.", plots.predictive, result)
    yield heading("What the answers leave open")
    yield from _left_open(result)


def _said(result: Elicitation) -> Iterator[Block]:
    shown = result.shown_feedback(len(result.feedback)).drop(columns="mc_error")
    units = {judgement.label: judgement.unit for judgement in result.judgements if judgement.unit}
    if units:
        shown["judgement"] = [
            f"{name} ({units[name]})" if name in units else name for name in shown.judgement
        ]
    caption = "The gap is the model's probability less the stated one."
    yield table(shown.rename(columns={"judgement": "quantity"}), caption)
    if notes := [(j.label, j.expert, j.note) for j in result.judgements if j.note]:
        given = pd.DataFrame(notes, columns=["quantity", "expert", "reasons given"])
        yield table(given.dropna(axis=1, how="all"))


def _prior(prior: Prior) -> Iterator[Block]:
    if (count := len(prior.weights)) > 1:
        yield text(f"The prior is a weighted average of {count}. This is the heaviest of them.")
    yield code("\n".join(prior.describe()))
    if prior.parameters:
        yield table(prior.marginals.reset_index(names="parameter"))
        yield figure(
            "The prior of each parameter.", plots.marginals, prior, prior.top_level or None
        )
    if prior.flowing and len(prior.marginals) > 1:
        yield figure("How the parameters vary together.", plots.joint, prior)


def _left_open(result: Elicitation) -> Iterator[Block]:
    found = result.identifiability
    yield text(str(found))
    yield table(
        found.table[~found.table.index.str.contains(WEIGHTS, regex=False)].reset_index(
            names="hyperparameter"
        ),
        f"The 95% intervals allow for an error of {100 * found.imprecision:.2g} percentage points "
        "in each stated probability.",
    )


def _panel(panel: Panel) -> Iterator[Block]:
    sections = dict(panel._sections())
    shares = listing(f"{name} ({share:.0%})" for name, share in panel.weights.items())
    yield text(f"The prior pools the views of {shares}. {sections['Verdict']}")
    yield heading("Where the experts disagree")
    yield table(
        sections["Disagreement"], "The gap is the largest between two experts' probabilities."
    )
    yield figure("Each expert's view, the most disputed first.", plots.disagreement, panel)
    yield heading("The pooled prior")
    yield from _prior(panel.prior)
    for name, fit in panel.experts.items():
        yield heading(f"What {name} said")
        yield from _said(fit)
        yield figure(f"What {name} said, against their own fit.", plots.feedback, fit)
        yield code("\n".join(fit.prior.describe()))
        yield text(str(fit.identifiability))
    yield heading("One fit to all statements")
    yield code("\n".join(panel.consensus.prior.describe()))


def _optimum(fit: Optimum, model: Any) -> Iterator[Block]:
    sections = dict(fit._sections())
    aim = "the likelihood" if fit.maximum_likelihood else "the posterior density"
    yield text(
        f"These values maximise {aim}. There, the log-likelihood is {fit.log_likelihood:.8g} and "
        f"the log prior {fit.log_prior:.8g}. {sections['Verdict']}"
    )
    caption = "Standard errors are from the curvature at the best point."
    yield table(sections["Parameters"], caption)
    caption = "Each start's final value. A level stretch is one optimum, found again and again."
    yield figure(caption, plots.waterfall, fit)
    if hasattr(model, "measurements"):
        yield figure("The fit against the measurements.", plots.measurements, model, fit)


def _trace(trace: Trace, sections: dict[str, Any], model: Any) -> Iterator[Block]:
    attrs, summary = trace.attrs, sections["Summary"]
    verdict = {1: "The chains agree and are long enough. ", 0: "The draws are in doubt. "}
    yield text(
        f"The method was {attrs['method']}, and the observed sites were {attrs['observed']}. "
        f"{verdict.get(attrs.get('converged', -1), '')}{sections['Verdict']}"
    )
    caption = (
        "The effective sample size (ess) is the number of independent draws that these are worth; "
        "400 is enough. R-hat compares the chains, and should be at most 1.01."
    )
    yield text(summary) if isinstance(summary, str) else table(summary, caption)
    yield figure("Chains that have mixed look alike, and show no trend.", plots.traces, trace)
    if hasattr(model, "measurements"):
        yield figure("Predictions against the measurements.", plots.measurements, model, trace)
    elif isinstance(model, Model):
        yield heading("Against the priors and the data")
        caption = "How far the data have moved each parameter."
        yield figure(caption, plots.prior_posterior, model, trace)
        yield from _checks(model, trace)


def _checks(model: Model, trace: xr.DataTree) -> list[Block]:
    if not (size := sum(map(np.size, model.observed.values()))):
        return []
    sizes = trace.children["posterior"].sizes
    count = max(min(_PREDICTIONS, _MOST_PREDICTED // size) // sizes["chain"], 1)
    thinned = trace.isel(
        draw=slice(None, None, max(sizes["draw"] // count, 1)), missing_dims="ignore"
    )
    try:
        return _predictions(predict(model, thinned, seed=0))
    except InputError as error:
        return [text(f"Predictions are left out. {error}")]


def _predictions(tree: xr.DataTree) -> list[Block]:
    if "posterior_predictive" not in tree.children:
        return [figure("What the priors imply, before any data.", plots.predictive, tree)]
    if "observed_data" not in tree.children:
        draws = tree.children["posterior_predictive"].to_dataset()
        renamed = xr.DataTree.from_dict({"prior_predictive": draws})
        return [figure("The predictions.", lambda: _retitled(plots.predictive(renamed)))]
    return [
        figure(
            f"The observed {site} should look like its predictions.",
            plots.predictive_check,
            tree,
            site,
        )
        for site in list(map(str, tree.children["observed_data"].data_vars))[:4]
    ]


def _retitled(made: Any) -> Any:
    made.suptitle("Posterior predictive", fontsize=12, fontweight="bold")
    return made
