"""One module per method, named after it and defining `METHOD`, for `cohort check` and `cohort run`."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prostatecad.cohort.method import Method


def method_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]


def method_named(name: str) -> "Method":
    return importlib.import_module(f"{__name__}.{name}").METHOD
