"""A tumour signature in a form that carries over to another patient and scanner."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prostatecad.errors import InputError
from prostatecad.results import write_json
from prostatecad.scr.background import Background, matrix_power
from prostatecad.scr.settings import CHANNEL_TITLES

_FORMAT, _VERSION = "ProstateCAD signature", 1
_MAX_BYTES = 100_000


@dataclass(frozen=True, eq=False)
class SavedSignature:
    """Contrast and correlation are kept apart, so that any subset of the channels can be whitened."""

    channels: tuple[str, ...]
    contrast: np.ndarray  # from the background's mean, in its standard deviations
    correlation: np.ndarray

    @classmethod
    def of(cls, signature: np.ndarray, background: Background) -> "SavedSignature":
        return cls(background.channels, (signature - background.mean) / background.sd, background.correlation)

    def spectrum_in(self, background: Background) -> np.ndarray:
        """Whitened by the background that it came from, and de-whitened by this one."""
        if missing := [CHANNEL_TITLES[name] for name in background.channels if name not in self.channels]:
            shared = " ".join(name for name in background.channels if name in self.channels)
            advice = f"Give --channels {shared}." if shared else "Give one made from the same kinds of image."
            raise InputError(f"The saved signature has no {' or '.join(missing)} channel. {advice}")
        kept = [self.channels.index(name) for name in background.channels]
        return background.dewhiten(matrix_power(self.correlation[np.ix_(kept, kept)], -0.5) @ self.contrast[kept])

    def write(self, path: Path) -> None:
        write_json(path, {"format": _FORMAT, "format_version": _VERSION, **vars(self)})

    @classmethod
    def read(cls, path: Path) -> "SavedSignature":
        refusal = InputError(
            f"{path.name} is not a saved signature. Give the signature.json of an `scr analyze` result."
        )
        try:
            with path.open("rb") as file:
                content = json.loads(file.read(_MAX_BYTES))
            version = content["format_version"] if content["format"] == _FORMAT else None
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise refusal from error
        if version != _VERSION:
            raise InputError(f"{path.name} has signature format {version}. This ProstateCAD reads format {_VERSION}.")
        try:
            names = tuple(content["channels"])
            contrast = np.array(content["contrast"], dtype=float).reshape(len(names))
            correlation = np.array(content["correlation"], dtype=float).reshape(len(names), len(names))
            known = set(names) <= set(CHANNEL_TITLES) and len(set(names)) == len(names)
            bounded = (np.abs(contrast) < 1e12).all() and (np.abs(correlation) < 1.001).all()
            if not (known and bounded and np.linalg.eigvalsh(correlation)[0] > 0):
                raise refusal
        except (ValueError, KeyError, TypeError, IndexError, OverflowError) as error:
            raise refusal from error
        return cls(names, contrast, correlation)
