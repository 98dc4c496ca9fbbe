"""One module per command, each defining `COMMAND`.

All of them are imported for `--help`, so they import numpy and other heavy libraries only inside `run`.
"""

import importlib
import pkgutil

from prostatecad.job import Command


def all_commands() -> list[Command]:
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    return [importlib.import_module(f"{__name__}.{name}").COMMAND for name in names]
