"""Find and read the files of a problem."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from credo.errors import InputError
from credo.runtime.tables import Table, plain_name, read_table, read_text

# For each kind of table, the columns of either version. The first marks the row of headings.
COLUMNS = {
    "parameter": """parameterId parameterName parameterScale lowerBound upperBound nominalValue
        estimate initializationPriorType initializationPriorParameters objectivePriorType
        objectivePriorParameters priorDistribution priorParameters""",
    "observable": """observableId observableName observableFormula observableTransformation
        noiseFormula noiseDistribution observablePlaceholders noisePlaceholders""",
    "condition": "conditionId conditionName targetId targetValue",
    "experiment": "experimentId time conditionId",
    "measurement": """observableId preequilibrationConditionId simulationConditionId experimentId
        modelId time measurement observableParameters noiseParameters datasetId replicateId""",
    "mapping": "petabEntityId modelEntityId name",
}


@dataclass(frozen=True, eq=False)
class Files:
    path: Path
    version: int
    model: Path
    tables: dict[str, list[Table]]

    def rows(self, kind: str) -> list[Any]:
        return [row for table in self.tables[kind] for row in table]


def read_kind(path: Any, kind: str) -> Table:
    known = COLUMNS[kind].split()
    return read_table(path, known, lambda names: plain_name(known[0]) in names)


def read_files(path: Path) -> Files:
    try:
        index = yaml.safe_load(read_text(path))
        version, models, names = _contents(index)
        model, tables = (
            path.parent / models[0],
            {k: [path.parent / n for n in names[k]] for k in names},
        )
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    except InputError as error:
        raise InputError(
            f"{path}: {error}".removeprefix(f"{path}: " * (str(path) in str(error)))
        ) from error
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        lack = (
            f"it has no {error.args[0]}" if isinstance(error, KeyError) else "its layout is wrong"
        )
        raise InputError(f"{path} does not list a PEtab problem's files: {lack}.") from error
    for kind in ("parameter", "observable", "measurement"):
        if not tables[kind]:
            raise InputError(f"{path} lists no {kind} table.")
    return Files(path, version, model, {k: [read_kind(p, k) for p in tables[k]] for k in tables})


def _contents(index: Any) -> tuple[int, list[str], dict[str, list[str]]]:
    if (version := str(index["format_version"]).partition(".")[0]) not in ("1", "2"):
        raise InputError(f"format_version is {index['format_version']}, and 1 and 2 can be read.")
    if version == "1":
        models = [name for problem in index["problems"] for name in problem["sbml_files"]]
        index = index["problems"][0] | {"parameter_files": index["parameter_file"]}
    else:
        each = list(index["model_files"].values())
        models = [model["location"] for model in each if model["language"].lower() == "sbml"]
        models *= len(models) == len(each)
    if len(models) != 1:
        raise InputError("only problems with one model, in SBML, can be read.")
    if index.get("extensions"):
        raise InputError(
            f"it needs the extension {next(iter(index['extensions']))}, which is not supported."
        )
    names = {kind: index.get(f"{kind}_files") or [] for kind in COLUMNS}
    return int(version), models, {k: [n] if isinstance(n, str) else n for k, n in names.items()}
