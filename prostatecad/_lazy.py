"""Public names that are imported on first use, so that `--help` and Slicer's start-up stay fast."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any


def lazy_names(package: str, names_by_module: dict[str, list[str]]) -> tuple[Callable[[str], Any], list[str]]:
    """The `__getattr__` and `__all__` of a package that offers these names, and its submodules."""
    homes = {name: module for module, names in names_by_module.items() for name in names}

    def load(name: str) -> Any:
        if name in homes:
            return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
        if name.isidentifier() and not name.startswith("_") and importlib.util.find_spec(f"{package}.{name}"):
            return importlib.import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load, sorted(homes)
