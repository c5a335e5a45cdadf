"""The base class of every model."""

import abc
import copy
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import numpy as np
from numpyro import handlers

from credo.errors import InputError
from credo.models.arguments import as_data, call_by_name, defaults, like, name_arguments
from credo.models.blame import blame
from credo.models.flows import flowing_sites
from credo.models.hypers import HyperMixture, lookup
from credo.models.log_joint import as_numpyro, log_density
from credo.models.source import Message, Source, is_factor, release
from credo.models.summary import summarise
from credo.models.survey import is_unused, outline, survey
from credo.runtime.checks import one_or_many
from credo.runtime.frozen import Frozen
from credo.runtime.precision import isolated, tracing
from credo.runtime.seeds import resolve_seed, stream
from credo.text import choices


@dataclass(frozen=True, eq=False)
class _State:
    """Credo's own record, kept apart from the user's attributes."""

    arguments: Mapping[str, Any] = field(default_factory=dict)
    built: Mapping[str, Any] = field(default_factory=dict)
    observations: Mapping[str, Any] = field(default_factory=dict)
    priors: HyperMixture = field(default_factory=HyperMixture)
    frozen: Frozen | None = None
    flowing: frozenset[str] = frozenset()

    @property
    def isolate(self) -> Callable[[Any], Any]:
        return functools.partial(isolated, frozen=self.frozen)


class _Recording(abc.ABCMeta):
    """Note how a model was built, so that `with_data` refreshes what `__init__` derives."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        model = super().__call__(*args, **kwargs)
        arguments = name_arguments(_constructor(model), args, kwargs)
        vars(model)["_credo"] = _State(arguments, _attributes(model))
        return model


class Model(metaclass=_Recording):
    """A Bayesian model. Subclass it and write `call` with NumPyro's primitives, for one draw.

    An attribute named like a site observes that site, unless it is None.
    """

    _credo = _State()

    def __init_subclass__(cls) -> None:
        if "__repr__" not in vars(cls):
            cls.__repr__ = cls.__repr__  # type: ignore[method-assign]  # or @dataclass replaces it

    @abc.abstractmethod
    def call(self) -> Any:
        """Run the generative process once."""

    @staticmethod
    def from_function(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Model":
        """Wrap a NumPyro model and its arguments. `with_data` replaces arguments by name."""
        if not callable(function):
            raise InputError(f"from_function takes a NumPyro model function, not {function!r}.")
        return _FunctionModel(function, defaults(function) | name_arguments(function, args, kwargs))

    @property
    def observed(self) -> dict[str, np.ndarray]:
        """The observed sites and their values."""
        return survey(source_of(self)).observed

    @property
    def unobserved(self) -> dict[str, tuple[int, ...]]:
        """The other sample sites and their shapes."""
        return survey(source_of(self)).unobserved

    def log_prob(self, values: Mapping[str, Any]) -> Any:
        """The log joint density at a value for each unobserved site, on its natural scale.

        It is a pure JAX function, computed in float64. Values may share leading batch axes.
        """
        source = source_of(self)
        with jax.core.eval_context():
            found = survey(source, strict=True)
        return log_density(source, found, values)

    def with_data(self, /, **data: Any) -> Self:
        """Return a copy with other data. Setting a site's name to None unobserves it."""
        known = inputs_of(self)
        sites = {name: value for name, value in data.items() if name not in known}
        changes = {name: like(known[name], data[name]) for name in data if name in known}
        model = self._rebuilt(changes)
        observations = {**self._credo.observations, **sites}
        kept = {name: getattr(self._credo, name) for name in ("priors", "frozen", "flowing")}
        model = model._updated(observations=observations, **kept)
        if sites.keys() - self._credo.observations.keys():
            names = outline(source_of(model))[0].sites
            for name in sites.keys() - names.keys():
                raise InputError(
                    f"{source_of(self).name} has no data or site named {name!r}. "
                    + choices(name, {**known, **names})
                )
        return model

    def with_priors(self, learned: Any) -> Self:
        """Return a copy whose hyperparameters have values.

        `learned` is the result of `elicit`, a `Prior`, or a mapping from names to values. Any
        that a mapping leaves out can still be learned.
        """
        is_mapping = isinstance(learned, Mapping)
        prior = getattr(learned, "prior", learned)
        given = HyperMixture((learned,)) if is_mapping else getattr(prior, "mixture", None)
        if not isinstance(given, HyperMixture):
            raise InputError(
                "with_priors takes the result of elicit, a Prior, or a mapping of "
                f"hyperparameter values, not {type(learned).__name__}."
            )
        kept = self._credo.flowing if is_mapping else frozenset()
        model = self._updated(flowing=flowing_sites(given.heaviest) | kept)
        declared = outline(source_of(model))[0].hypers
        for name in given.heaviest.keys() - declared.keys() if is_mapping else ():
            raise InputError(f"There is no hyperparameter {name!r}. {choices(name, declared)}")
        if not is_mapping and not given.heaviest.keys() & declared.keys():
            raise InputError(
                f"This prior was learned for other hyperparameters: {list(given.heaviest)}, "
                f"where the model has {list(declared)}."
            )
        if is_mapping and flowing_sites(learned):
            left = declared.keys() - learned.keys()
            replaced = {n: declared[n].inside() for n in left if is_unused(source_of(model), n)}
            given = HyperMixture(({**learned, **replaced},))
        given = given.covering(
            {name: declared[name] for name in declared if name in given.heaviest}
        )
        return model._updated(priors=self._credo.priors.overridden_by(given))

    def to_numpyro(self) -> Callable[[], Any]:
        """Return a plain NumPyro model of no arguments, with these data and priors built in."""
        source = source_of(self)
        return as_numpyro(source, source.priors.covering(survey(source).hypers))

    def __call__(self, *, seed: int | None = None) -> Any:
        """Simulate every site once, observed ones included, and return what `call` returns."""
        source = source_of(self)
        priors = source.priors.covering(survey(source).hypers)
        random = stream(resolve_seed(seed), "call")
        hypers = priors.components[random.choice(len(priors.weights), p=priors.weights)]

        def simulate(site: Message) -> Any:
            if site["type"] != "sample" or is_factor(site):
                return None
            step = site["infer"].get("_scan_current_index", 0)
            key = jax.random.fold_in(jax.random.key(random.integers(2**63)), step)
            return release(site).sample(key)

        with tracing(), handlers.seed(rng_seed=int(random.integers(2**31))):
            with handlers.substitute(substitute_fn=simulate):
                returned = source.run(lookup(hypers))
        return jax.device_get(returned)

    def __repr__(self) -> str:
        return summarise(source_of(self))

    def _updated(self, **state: Any) -> Self:
        model = copy.copy(self)
        vars(model)["_credo"] = replace(self._credo, **state)
        return model

    def _plain(self) -> "Model":
        return self

    def _inputs(self) -> dict[str, Any]:
        given = {**defaults(_constructor(self)), **_attributes(self), **self._credo.arguments}
        return given | self._edits()

    def _edits(self) -> dict[str, Any]:
        """The attributes that were assigned after the model was built."""
        built = self._credo.built
        return {
            name: value
            for name, value in _attributes(self).items()
            if name not in built or not _unchanged(value, built[name])
        }

    def _rebuilt(self, changes: Mapping[str, Any]) -> Self:
        changes = self._edits() | {**changes}
        accepted = defaults(_constructor(self)).keys() | self._credo.arguments.keys()
        arguments = {**self._credo.arguments} | {n: v for n, v in changes.items() if n in accepted}
        try:
            model = call_by_name(_constructor(self), arguments, type(self))
        except Exception as error:
            raise blame(f"Building {type(self).__name__} with the new data", error) from error
        for name in changes.keys() - accepted:
            object.__setattr__(model, name, changes[name])
        return model

    def _source(self) -> Source:
        def call(isolate: Callable[[Any], Any], method: str = "call") -> Any:
            twin = copy.copy(self)
            for name, value in _attributes(self).items():
                object.__setattr__(twin, name, as_data(value))
            return getattr(isolate(twin), method)()

        def observation(name: str) -> Any:
            own = not hasattr(Model, name) and name not in self._credo.observations
            value = getattr(self, name, None) if own else self._credo.observations.get(name)
            return None if callable(value) else value

        state = self._credo
        guide = (
            functools.partial(call, state.isolate, "q")
            if callable(getattr(self, "q", None))
            else None
        )
        return Source(
            type(self).__name__,
            call,
            _attributes(self),
            observation,
            state.priors,
            state.isolate,
            guide,
            state.flowing,
        )


class _FunctionModel(Model):
    def __init__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self.function, self.arguments = function, arguments

    def call(self, isolate: Callable[[Any], Any] = isolated) -> Any:
        function = isolate(self.function)
        named = isolate({name: as_data(value) for name, value in self.arguments.items()})
        return call_by_name(self.function, named, function)

    def _inputs(self) -> dict[str, Any]:
        return self.arguments

    def _rebuilt(self, changes: Mapping[str, Any]) -> Self:
        return type(self)(self.function, {**self.arguments, **changes})

    def _source(self) -> Source:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        state = self._credo
        given = self.arguments, state.observations.get, state.priors, state.isolate
        return Source(name, self.call, *given, flowing=state.flowing)


def source_of(model: Model) -> Source:
    if not isinstance(model, Model):
        advice = "Create it with its data first" if isinstance(model, type) else None
        if hasattr(model, "objective"):
            raise InputError(
                "This needs a credo.Model. A Problem has no outcomes to simulate, and serves "
                "optimize, profile and sample."
            )
        raise InputError(
            f"Expected a credo.Model, not {model!r}. "
            f"{advice or 'Wrap a NumPyro function with credo.Model.from_function'}."
        )
    return model._source()


def plain(model: Model) -> Model:
    """The model itself, or the one inside a compiled model."""
    source_of(model)
    return model._plain()


def snapshot(model: Model) -> Model:
    """A copy that later changes to the data, or to what its code closes over, do not reach."""
    twin = copy.deepcopy(plain(model))
    return twin._updated(frozen=twin._credo.frozen or Frozen())


def with_flow(model: Model, names: str | Iterable[str]) -> Model:
    """A copy in which one flow, still to be learned, is the prior of these sites."""
    model, sites = plain(model), outline(source_of(model))[0].sites
    if not isinstance(names, Iterable):
        raise InputError(f"flow takes the names of sites, such as ['b', 'sigma'], not {names!r}.")
    flowing = frozenset(one_or_many(names))
    for name in flowing - sites.keys():
        raise InputError(f"flow names no sample site: {name!r}. {choices(name, sites)}")
    if flowing and model._credo.flowing:
        raise InputError("This model has a learned flow already. Start from the plain model.")
    return model._updated(flowing=flowing) if flowing else model


def with_mixture(model: Model, mixture: HyperMixture) -> Model:
    """A copy with these values, unchecked."""
    return model._updated(priors=mixture)


def inputs_of(model: Model) -> dict[str, Any]:
    """What `with_data` can replace, with the current values."""
    return model._inputs()


def derived_names(model: Model) -> set[str]:
    """The attributes that `__init__` sets and does not take."""
    return model._credo.built.keys() - model._credo.arguments.keys() - model._edits().keys()


def _constructor(model: Any) -> Callable[..., None]:
    return model.__init__


def _attributes(model: Model) -> dict[str, Any]:
    fields: Any = dataclasses.fields(model) if dataclasses.is_dataclass(model) else ()
    slots = {field.name: getattr(model, field.name, None) for field in fields}
    return slots | {name: value for name, value in vars(model).items() if name != "_credo"}


def _unchanged(value: Any, built: Any) -> bool:
    # Pickling keeps the identity of everything but plain numbers.
    return value is built or (type(value) is type(built) in (int, float) and value == built)
