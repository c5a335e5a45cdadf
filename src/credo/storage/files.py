"""The `save` and `load` verbs."""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from credo.errors import InputError
from credo.results.origin import origin
from credo.runtime.files import replacing
from credo.runtime.provenance import versions
from credo.simulation.prior import Prior
from credo.storage.codec import RESULTS, Decoder, Encoder

FORMAT = 1
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def save(result: Any, path: str | os.PathLike[str]) -> None:
    """Write a result to a netCDF file, which replaces any other only once it is complete.

    A trace or predictions keep ArviZ's layout. Of a function, only the name is saved.
    """
    from credo.storage.netcdf import write_groups

    if not isinstance(result, (*RESULTS, Prior, xr.DataTree)):
        advice = " The result comes first, then the path." * isinstance(result, str | os.PathLike)
        raise InputError(
            f"save takes the result of a verb, or a Prior, not {type(result).__name__}.{advice}"
        )
    with replacing(path) as draft:
        encode = Encoder()
        coded = encode.tree(result, "") if isinstance(result, xr.DataTree) else encode(result)
        attrs: Mapping[str, Any] = {
            "credo_format": FORMAT,
            "credo_type": "Prior" if isinstance(result, Prior) else type(result).__name__,
            **{f"credo_{name}": str(fact) for name, fact in origin(result).items()},
            "credo_saved_with": versions(),
            "credo_manifest": (manifest := json.dumps(coded, separators=(",", ":"))),
            "credo_checksum": zlib.crc32(manifest.encode()),
        }
        try:
            write_groups(draft, encode.groups, attrs)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(f"This result cannot be written as netCDF: {error}") from error


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file that `save` wrote, whole. Nothing in it is unpickled or run."""
    from credo.storage.netcdf import read_attrs, read_groups

    try:
        with Path(path).open("rb") as file:
            is_netcdf = file.read(len(_SIGNATURE)) == _SIGNATURE
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        attrs = read_attrs(Path(path)) if is_netcdf else {}
        if "credo_format" not in attrs:
            advice = " If it is another library's trace, ArviZ can open it." * is_netcdf
            raise InputError(f"{path} is not a result that Credo saved.{advice}")
        if (found := int(attrs["credo_format"])) > FORMAT:
            raise InputError(
                f"{path} has format {found}, from a newer Credo; this one reads up to {FORMAT}. "
                "Upgrade Credo to open it."
            )
        if zlib.crc32(attrs["credo_manifest"].encode()) != attrs["credo_checksum"]:
            raise ValueError("its manifest has been changed")
        return Decoder(read_groups(Path(path)))(json.loads(attrs["credo_manifest"]))
    except InputError:
        raise
    except (OSError, LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged or cut short: {error}.") from error
