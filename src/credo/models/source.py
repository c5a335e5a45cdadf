"""A model as the rest of Credo sees it: code to run, and the rules of observation."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import (
    CategoricalLogits,
    CategoricalProbs,
    Distribution,
    Unit,
)
from numpyro.primitives import Messenger

from credo.errors import InputError
from credo.models.blame import blame
from credo.models.flows import Flowing
from credo.models.hypers import Hyper, HyperMixture, supplying
from credo.models.wrappers import unwrapped
from credo.runtime.precision import isolated

type Message = dict[str, Any]

_INDEXED = CategoricalLogits, CategoricalProbs  # their outcomes must be of an integer type


@dataclass(frozen=True, eq=False)
class Source:
    """What one model does and holds.

    Attributes:
        call: Runs the user's code on its current data, both passed through the given function.
        data: Attributes or arguments, by name.
        observation: Given a site's name, the value that observes it, or None.
        guide: Runs the model's `q` method, if it has one.
        flowing: The sites whose prior is a flow, in place of the model's own.
    """

    name: str
    call: Callable[[Callable[[Any], Any]], Any]
    data: Mapping[str, Any]
    observation: Callable[[str], Any]
    priors: HyperMixture
    isolate: Callable[[Any], Any] = isolated
    guide: Callable[[], Any] | None = None
    flowing: frozenset[str] = frozenset()

    def run(self, supplier: Callable[[Hyper], Any]) -> Any:
        """Run once, with observations in force, under whatever handlers are active."""
        try:
            flow = Flowing(self.flowing, supplier) if self.flowing else nullcontext()
            with supplying(supplier), flow, _Observe(self.observation):
                return self.call(self.isolate)
        except InputError:
            raise
        except Exception as error:
            raise blame(f"The model {self.name}", error) from error


def is_factor(site: Message) -> bool:
    return isinstance(unwrapped(site["fn"]), Unit)


def free_shape(site: Message) -> tuple[int, ...]:
    """The shape that a site has when nothing observes it."""
    return tuple(site["kwargs"]["sample_shape"]) + tuple(site["fn"].shape())


def release(site: Message, keep_shape: bool = True) -> Distribution:
    """Return the distribution of a site's whole value, for simulating it in place of any data."""
    shape, distribution = free_shape(site), site["fn"]
    if keep_shape and site["value"] is not None:
        shape = np.broadcast_shapes(shape, np.shape(site["value"]))
    if shape != distribution.shape():
        distribution = distribution.expand(shape[: len(shape) - distribution.event_dim])
    site["fn"], site["kwargs"] = distribution, site["kwargs"] | {"sample_shape": ()}
    return distribution


class _Observe(Messenger):
    """Observe sites by name, and turn NumPy's masks into NumPyro's."""

    def __init__(self, observation: Callable[[str], Any]) -> None:
        super().__init__()
        self._observation = observation

    def process_message(self, msg: Message) -> None:
        if msg["type"] == "control_flow":
            # A scan indexes what is conditioned on by its step, which NumPy arrays do not allow.
            stack = msg["kwargs"]["substitute_stack"]
            stack[:] = [(kind, jax.tree.map(_indexable, given)) for kind, given in stack]
            stack.append(("condition", self._series))
        elif msg["type"] == "deterministic":
            self._named(msg)
        elif msg["type"] == "sample" and not msg.get("_control_flow_done"):
            if (value := self._named(msg)) is not None:
                msg["value"], msg["is_observed"] = value, True
            if msg["is_observed"] and not isinstance(msg["value"], jax.Array):
                msg["value"] = _numeric(msg, msg["value"])
            if isinstance(msg["value"], np.ma.MaskedArray):
                _apply_mask(msg)

    def _named(self, site: Message) -> Any:
        name = site["name"]
        value = self._observation(name)
        if value is not None and site["type"] == "deterministic":
            raise InputError(
                f"The attribute {name!r} is named like a deterministic site, which cannot be "
                "observed. Rename one of them."
            )
        if value is not None and site["is_observed"]:
            raise InputError(
                f"Site {name!r} is observed twice: by obs= and by the attribute of the same name. "
                "Drop obs=, since the attribute already observes the site, or rename the attribute."
            )
        return value

    def _series(self, site: Message) -> Any:
        if site["type"] != "sample" or (value := self._named(site)) is None:
            return None
        if np.ma.is_masked(value):
            raise InputError(
                f"Site {site['name']!r} is inside a scan, where a masked array cannot be used. "
                "Scan over the mask, and apply it with numpyro.handlers.mask."
            )
        return jnp.asarray(np.asarray(_numeric(site, value)))


def _indexable(value: Any) -> Any:
    return jnp.asarray(value) if type(value) is np.ndarray else value


def _numeric(site: Message, value: Any) -> np.ndarray:
    name, array = site["name"], np.asanyarray(value)
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"Site {name!r} is observed with values that are not all numbers (type {array.dtype}). "
            "Convert them, and hide missing ones with numpy.ma.masked_invalid."
        )
    if array.dtype.kind == "f" and isinstance(unwrapped(site["fn"]), _INDEXED):
        filled = np.ma.filled(array, 0)
        if np.isfinite(filled).all() and (filled == filled.round()).all():
            return (
                np.ma.array(filled.astype(int), mask=np.ma.getmask(array))
                if np.ma.is_masked(array)
                else filled.astype(int)
            )
    return array.astype(float) if array.dtype.kind == "f" else array.view()


def _apply_mask(site: Message) -> None:
    missing = np.ma.getmaskarray(site["value"])
    site["value"] = site["value"].filled(0)
    if not missing.any():
        return
    event = tuple(range(-site["fn"].event_dim, 0))
    if (missing.any(event) != missing.all(event)).any():
        raise InputError(
            f"Site {site['name']!r} is multivariate, and only part of one outcome is masked. Mask "
            "whole outcomes, or use a plate in place of to_event if the parts are independent."
        )
    site["infer"] = site["infer"] | {"missing": missing}
    try:
        site["fn"] = site["fn"].mask(~missing.any(event))
    except (TypeError, ValueError) as error:
        raise shape_mismatch(site) from error


def shape_mismatch(site: Message) -> InputError:
    return InputError(
        f"Site {site['name']!r} is observed with shape {np.shape(site['value'])}, but its "
        f"distribution has shape {free_shape(site)}. Give the data and the mean the same shape; "
        "to use new covariates without outcomes, set the outcomes to None."
    )
