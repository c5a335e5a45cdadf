"""Models as users write them: their sites, data and hyperparameters."""

import sys

import numpyro

# ArviZ loads NumPyro lazily. If `import numpyro.distributions` is what wakes it, that package is
# made twice, and the second lacks its submodules, without which `numpyro.factor` fails.
for _name, _module in list(sys.modules.items()):
    _package, _, _part = _name.rpartition(".")
    if _package == "numpyro.distributions":
        vars(numpyro.distributions).setdefault(_part, _module)
