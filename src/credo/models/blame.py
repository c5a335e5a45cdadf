"""Turn an exception from the user's code into a message that points at their line."""

import traceback
from pathlib import Path

import jax

from credo.errors import InputError
from credo.runtime.precision import LIBRARY_FOLDERS

_NOT_THE_USERS = (*LIBRARY_FOLDERS, str(Path(__file__).parents[1]))
NEEDS_A_NUMBER = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


def blame(what: str, error: Exception) -> InputError:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]
    where = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
    where += f" (`{own[-1].line}`)" if own and own[-1].line else ""
    if isinstance(error, NEEDS_A_NUMBER):
        return InputError(
            f"{what} cannot be traced by JAX{where}: a random or learned value is used where "
            "Python or NumPy needs a plain number. Use jax.numpy in place of numpy and math, "
            "jnp.where in place of `if`, and NumPy arrays for sizes and loops."
        )
    return InputError(f"{what} failed{where}. {type(error).__name__}: {error}")
