"""The `credo` command starts outside the package, so that help need not wait for JAX to import."""

import os


def main() -> None:
    os.environ["CREDO_LAZY_IMPORT"] = "1"
    from credo.cli.commands import app

    app(prog_name="credo")
