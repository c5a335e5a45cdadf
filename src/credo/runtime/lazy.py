"""Arrays that are computed from the draws when they are read, and only as far as they are read."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

_NUMBERS_A_READ = 2**22


def lazy_array(
    compute: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...], dtype: Any
) -> Any:
    """Data for xarray, of shape (chains, draws, ...). `compute` takes the numbers of some draws."""
    computed: Any = indexing.LazilyIndexedArray(_Computed(compute, shape, np.dtype(dtype)))
    return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(computed))


class _Computed(BackendArray):
    def __init__(
        self, compute: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...], dtype: np.dtype
    ) -> None:
        self._compute, self.shape, self.dtype = compute, shape, dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        picked = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        rows = np.add.outer(picked[0] * self.shape[1], picked[1]).ravel()
        within = np.ix_(*map(np.atleast_1d, picked[2:]))
        result = np.empty((len(rows), *(part.size for part in picked[2:])), self.dtype)
        step = max(_NUMBERS_A_READ // int(np.prod(self.shape[2:])), 1)
        for start in range(0, len(rows), step):
            result[start : start + step] = self._compute(rows[start : start + step])[:, *within]
        return result.reshape([size for part in picked for size in part.shape])

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return indexing.NumpyIndexingAdapter, (self._read((slice(None),) * len(self.shape)),)
