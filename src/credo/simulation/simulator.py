"""A model as a pure function from hyperparameters and noise to named quantities."""

import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import Delta, Distribution

from credo.errors import InputError
from credo.models.hypers import HyperMixture, lookup
from credo.models.source import Message, Source, free_shape, is_factor, release
from credo.models.survey import Survey, is_discrete, stand_in
from credo.runtime.devices import Device
from credo.runtime.keys import NO_WORDS, key_of
from credo.runtime.programs import Code, Packed, Program, executable
from credo.runtime.tasks import Shared
from credo.simulation.families import draw
from credo.simulation.graph import Graph
from credo.simulation.noise import NOISE_WIDTH, Layout, Noise, Request, Tap

_WIDEST_PARAMETER, _WIDEST_OUTCOME = 512, 32
_COST_OF_A_RANDOM_NUMBER = 16  # beside one that is read
_CHUNKS_A_WAVE, _CHUNKS_SENT = 4, 32

type Quantity = Callable[[Mapping[str, Any]], Any]


class Simulator:
    """One traced run of a model, with every site simulated, observed or not.

    Args:
        found: The survey of the model. `source` may hold other data than was surveyed; a site
            whose distribution has changed shape then drops the shape of its observation.
        quantities: Functions of the sites' values, to be computed along with them.
        truth: Distributions or values that stand in for sites' own.
        read_whole: Sites of which `quantities` may use every element. Their noise is kept, where
            that of other large sites is made when needed, and only as far as needed.
        given: One value of each site that is to be passed in, and not simulated.

    Attributes:
        program: Maps (hyperparameters, noise numbers, key, given sites) to the `values` of
            sites, their `log_densities` and `distributions`, and the `quantities`.
    """

    def __init__(
        self,
        source: Source,
        found: Survey,
        quantities: Mapping[int, Quantity] | None = None,
        truth: Mapping[str, Any] | None = None,
        read_whole: Collection[str] = (),
        given: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.source, self.found = source, found
        self._truth, self._read_whole = truth or {}, read_whole
        self._recipe = source, found, quantities, truth, read_whole, given
        self._layout: list[Request] = []
        self._improper: dict[str, str] = {}
        self._returned: list[str] = []
        self.program = Program.trace(
            functools.partial(self._run, quantities or {}),
            {name: np.zeros(declared.shape) for name, declared in found.hypers.items()},
            np.zeros(NOISE_WIDTH),
            NO_WORDS,
            dict(given or {}),
        )
        self.layout: Layout = tuple(self._layout)

    def _run(
        self, quantities: Mapping[int, Quantity], hypers: Any, numbers: Any, words: Any, given: Any
    ) -> Any:
        key = key_of(words)
        simulate = functools.partial(self._simulate, numbers, key, given)
        with handlers.trace() as trace, handlers.seed(rng_seed=key):
            with handlers.substitute(substitute_fn=simulate):
                returned = self.source.run(lookup(hypers))
        sampled = {n: s for n, s in trace.items() if s["type"] == "sample" and not is_factor(s)}
        values = {
            name: jnp.asarray(site["value"])
            for name, site in trace.items()
            if name in sampled or site["type"] == "deterministic"
        }
        self._returned = [name for name, site in sampled.items() if site["value"] is returned]
        return {
            "values": values,
            "log_densities": {name: _log_density(site) for name, site in sampled.items()},
            "distributions": {name: Packed.of(site["fn"]) for name, site in sampled.items()},
            "quantities": {name: quantity(values) for name, quantity in quantities.items()},
        }

    def _simulate(self, numbers: jax.Array, key: jax.Array, given: Any, site: Message) -> Any:
        if site["type"] != "sample" or is_factor(site):
            return None
        if (name := site["name"]) in given:
            return given[name]
        is_outcome = site["is_observed"] or name in self.source.data
        most = _WIDEST_OUTCOME if is_outcome else _WIDEST_PARAMETER
        most = NOISE_WIDTH if name in self._read_whole else most
        if (step := site["infer"].get("_scan_current_index")) is not None:
            key, most = jax.random.fold_in(key, step), 0
        surveyed = self.found.sites.get(name)
        same_shape = surveyed is None or step is not None or surveyed.free_shape == free_shape(site)
        distribution = release(site, keep_shape=same_shape)
        if name in self._truth:
            distribution = site["fn"] = _stand_for(name, self._truth[name], distribution)
        try:
            return draw(
                distribution, distribution.batch_shape, Tap(name, numbers, key, self._layout, most)
            )
        except NotImplementedError:
            self._improper[name] = self.found.sites[name].family
            return stand_in(site, numbers[0] * np.nan)

    @functools.cached_property
    def graph(self) -> Graph:
        return Graph.of(self.program, self.found, self.source.data, self._returned)

    def sampler(self, pick: Callable[[Any], Any]) -> "Sampler":
        """Prepare to simulate the outputs of `program` that `pick` returns."""
        for name in self.graph.ancestors(pick(self.program.outputs)).sites & self._improper.keys():
            raise InputError(
                f"Site {name!r} has a distribution that cannot be sampled "
                f"({self._improper[name]}). Give it a proper prior."
            )
        return Sampler(self.program.select(pick), self.layout, (self, pick))

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulator, self._recipe

    @property
    def drawable(self) -> list[str]:
        """The sites, sampled or deterministic, that rest on no improper prior."""
        values = self.program.outputs["values"]
        return [
            name
            for name in (*self.found.sites, *self.found.deterministic)
            if not (
                self._improper and self.graph.ancestors(values[name]).sites & self._improper.keys()
            )
        ]

    def distribution(self, name: str, hypers: Mapping[str, np.ndarray]) -> Distribution:
        """The distribution of a site that depends on no other."""
        part = self.program.select(lambda outputs: outputs["distributions"][name])
        packed = part(hypers, np.zeros(NOISE_WIDTH), NO_WORDS)
        return packed.unpacked()


@dataclass(frozen=True, eq=False)
class Sampler:
    """A compiled simulation. A worker makes its own from the `recipe`."""

    program: Program
    layout: Layout
    recipe: tuple[Simulator, Callable[[Any], Any]]

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulator.sampler, self.recipe

    def device_for(self, draws: int) -> Device:
        return self.program.device_for(_COST_OF_A_RANDOM_NUMBER * draws)

    @property
    def size(self) -> int:
        return self.program.size

    @property
    def chunk(self) -> int:
        return self.program.chunk

    def draw(
        self,
        priors: HyperMixture,
        size: int,
        random: np.random.Generator,
        *,
        quasi: bool = False,
        given: Mapping[str, np.ndarray] | None = None,
        origin: np.ndarray | None = None,
        noise: tuple[np.ndarray, np.ndarray] | None = None,
        executor: Executor | None = None,
        report: Callable[[int], None] = lambda _: None,
    ) -> Any:
        """Return `size` draws, independent unless `quasi`, along the first axis of each output.

        For each draw, `given` has the values of the simulator's given sites, `origin` its component
        of `priors`, and `noise` its noise, if that is not fresh. `report` is told the count done.
        """
        fresh = Noise(self.layout, random, quasi=quasi)
        origin = origins(priors, size, random, origin)
        draws = jax.tree.map(
            lambda v: np.empty((size, *v.aval.shape), v.aval.dtype), self.program.outputs
        )

        def chunks() -> Iterator[tuple[np.ndarray, Any]]:
            for component, hypers in enumerate(priors.components):
                places = np.flatnonzero(origin == component)
                for start in range(0, len(places), self.chunk):
                    rows = np.resize(wanted := places[start : start + self.chunk], self.chunk)
                    own = {name: values[rows] for name, values in (given or {}).items()}
                    drawn = [part[rows] for part in noise] if noise else fresh.next(self.chunk)
                    yield wanted, (hypers, *drawn, own)

        first = {name: values[:1] for name, values in (given or {}).items()}
        probe = functools.partial(self._probe, priors, first)
        shared, done = Shared(functools.partial(self._simulate, size), executor, probe), 0
        is_brief = size * self.size < 2**23  # too brief to share between threads
        for wave in itertools.batched(
            chunks(), _CHUNKS_SENT if executor else 1 if is_brief else _CHUNKS_A_WAVE
        ):
            for (wanted, _), made in zip(wave, shared.results([c for _, c in wave]), strict=True):
                for whole, part in zip(jax.tree.leaves(draws), made, strict=True):
                    whole[wanted] = part[: len(wanted)]
                report(done := done + len(wanted))
        return draws

    def _probe(self, priors: HyperMixture, first: Mapping[str, np.ndarray]) -> list[float]:
        made = self.draw(priors, 1, np.random.default_rng(0), given=first)
        return [array.sum() for array in jax.tree.leaves(made)]

    def _simulate(self, size: int, chunk: Any) -> list[np.ndarray]:
        device = self.device_for(size)
        made = executable(over_draws, self.program.code, device=device)(
            self.program.on(device), *chunk
        )
        return list(map(np.asarray, jax.tree.leaves(made)))


def origins(
    priors: HyperMixture, size: int, random: np.random.Generator, known: np.ndarray | None
) -> np.ndarray:
    """Each draw's component of the priors."""
    if len(weights := priors.weights) == 1:
        return np.zeros(size)
    return random.choice(len(weights), size, p=weights) if known is None else known


def over_draws(code: Code) -> Callable[..., Any]:
    """Map a selection from a simulator's program over the first axis of the noise."""

    def run(constants: Any, hypers: Any, *rows: Any) -> Any:
        def one(numbers: jax.Array, *rest: Any) -> Any:
            return code(constants, hypers, jnp.pad(numbers, (0, NOISE_WIDTH - len(numbers))), *rest)

        return jax.vmap(one)(*rows)

    return run


def _log_density(site: Message) -> Any:
    if is_discrete(site):
        return None
    try:
        return site["fn"].log_prob(site["value"])
    except NotImplementedError:
        return None


def _stand_for(name: str, truth: Any, original: Distribution) -> Distribution:
    shape = original.shape()
    truth = truth if isinstance(truth, Distribution) else Delta(jnp.asarray(truth))
    try:
        return (
            truth.expand(shape[: len(shape) - truth.event_dim]) if truth.shape() != shape else truth
        )
    except ValueError as error:
        raise InputError(
            f"The truth for {name!r} has shape {truth.shape()}, and the site has shape {shape}."
        ) from error
