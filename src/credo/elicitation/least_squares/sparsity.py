"""Find coordinates that move different draws, so that one simulation can step them all."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

FEWEST = 32  # coordinates for which it pays
_BUCKETS, _HASHINGS = 24, 4


class Member(NamedTuple):
    """A coordinate, with the columns of draws, log densities and residuals that it moves."""

    coordinate: int
    columns: slice | np.ndarray = slice(None)
    densities: slice | np.ndarray = slice(None)
    residuals: slice | np.ndarray = slice(None)


type Group = list[Member]


def reach(changed_by: Callable[[np.ndarray], np.ndarray], count: int) -> np.ndarray:
    """Whether each coordinate may move each output. `changed_by` tries a set of them together.

    Many are tried in random sets: one that moves an output does so in every set that it is in.
    """
    random, is_many = np.random.default_rng(0), count > _BUCKETS * _HASHINGS
    size, found = _BUCKETS if is_many else count, np.array(True)
    for _ in range(_HASHINGS if is_many else 1):
        buckets = random.permutation(count) % size
        found = found & np.array([changed_by(buckets == at) for at in range(size)])[buckets]
    return found


def grouped(moves: np.ndarray, columns: int, reads: Sequence[Sequence[int]]) -> list[Group]:
    """`moves` is a `reach` over columns and then densities. Each residual `reads` some columns."""
    readers = [(column, row) for row, own in enumerate(reads) for column in own]
    table = sparse.csr_array((np.ones(len(readers)), np.transpose(readers)), (columns, len(reads)))
    parts = moves[:, :columns], moves[:, columns:], moves[:, :columns] @ table > 0
    claims = np.hstack(parts)
    groups: list[Group] = []
    taken = np.zeros_like(claims)
    for index in np.argsort(-claims.sum(1), kind="stable").tolist():
        at = int(taken[: len(groups) + 1, claims[index]].any(1).argmin())
        groups += [[]] * (at == len(groups))
        taken[at] |= claims[index]
        groups[at].append(Member(index, *(np.flatnonzero(part[index]) for part in parts)))
    return groups
