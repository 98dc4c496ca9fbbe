"""Which features there are, what they are called, and which of them a run asks for."""

import csv
import difflib
import functools
import itertools
from dataclasses import dataclass
from pathlib import Path

from prostatecad.errors import InputError
from prostatecad.radiomics.settings import Extraction, MapSettings

ORIGINAL = "original"
_REGION_ONLY = ("morph", "loc", "ivh")
_BY_DIRECTION = ("cm", "mcc", "rlm")
_TEXTURE = (*_BY_DIRECTION, "szm", "dzm", "ngt", "ngl")
_ON_REQUEST = (
    "shape_Compactness1",
    "shape_Compactness2",
    "shape_SphericalDisproportion",
    "firstorder_StandardDeviation",
)
_CONSENSUS = ("moderate", "strong", "very strong")


@dataclass(frozen=True)
class Feature:
    """The three IBSI fields are empty for a feature that only pyradiomics has, and the other way round."""

    group: str  # features that are computed together
    place: int  # among the results of its group
    tag: str
    identifier: str
    consensus: str  # on the digital phantom, in 3D
    pyradiomics: str


@dataclass(frozen=True)
class Column:
    """One value to compute. `name` is without the image's prefix."""

    name: str
    feature: Feature
    by_slice: bool = False  # the mean over slices, each measured alone
    merged: bool = False


def _load() -> tuple[Feature, ...]:
    with Path(__file__).with_name("features.csv").open(encoding="utf-8", newline="") as file:
        groups = itertools.groupby(csv.DictReader(file), key=lambda row: row["group"])
        return tuple(Feature(place=place, **row) for _, rows in groups for place, row in enumerate(rows))


FEATURES = _load()


def image_names(settings: Extraction) -> dict[str, float | None]:
    """The prefix of each image to measure, with its sigma. They are spelt as pyradiomics spells them."""
    dimensions = settings.dimensions if settings.ibsi else 3
    filtered = {f"log-sigma-{str(s).replace('.', '-')}-mm-{dimensions}D": s for s in settings.log_sigmas_mm}
    return {ORIGINAL: None, **filtered} if settings.original else {**filtered}


@functools.lru_cache(maxsize=32)
def plan(settings: Extraction) -> dict[str, dict[str, Column]]:
    """For each image, the columns that are asked for by their full names. Refuses a name that matches nothing.

    A name without an image's prefix, or a family, means that of every image.
    """
    asked, used = set(settings.features), set()
    maps = isinstance(settings, MapSettings)
    chosen: dict[str, dict[str, Column]] = {}
    known = []
    for number, image in enumerate(image_names(settings)):
        for column in _columns(settings):
            shape = column.feature.group == "morph"
            if shape and number:
                continue
            prefix = ORIGINAL if shape else image
            bare = prefix == ORIGINAL and (maps or settings.ibsi)
            name = column.name if bare else f"{prefix}_{column.name}"
            exact = {column.name, column.feature.tag if settings.ibsi else column.name}
            words = exact if column.name in _ON_REQUEST else {*exact, column.name.partition("_")[0]}
            matches = asked & {*words, *(f"{prefix}_{word}" for word in words)}
            used |= matches
            known += [name, *words]
            if matches or not (asked or column.name in _ON_REQUEST):
                chosen.setdefault(image, {})[name] = column
    for name in settings.features:
        if name not in used:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise InputError(f"No {'voxel ' * maps}feature is called {name!r} under --names {settings.names}.{hint}")
    return chosen


def definitions(settings: Extraction) -> list[dict[str, str]]:
    """A row for each feature that is asked for, with what IBSI calls it."""
    return [
        {"name": name, "ibsi_tag": (f := column.feature).tag, "ibsi_identifier": f.identifier, "consensus": f.consensus}
        for columns in plan(settings).values()
        for name, column in columns.items()
    ]


def _columns(settings: Extraction) -> list[Column]:
    maps = isinstance(settings, MapSettings)
    features = [feature for feature in FEATURES if not (maps and feature.group in _REGION_ONLY)]
    if not settings.ibsi:
        return [
            Column(f.pyradiomics, f, merged=settings.merge and f.group in _BY_DIRECTION)
            for f in features
            if f.pyradiomics
        ]
    extents = {"3D": False} if settings.dimensions == 3 else {"2D": False} if maps else {"2D": True, "2_5D": False}
    columns = []
    for feature in features:
        if feature.consensus not in _CONSENSUS[_CONSENSUS.index(settings.consensus) :]:
            continue
        if feature.group not in _TEXTURE:
            columns.append(Column(feature.tag, feature))
            continue
        ways = {"_avg": False, "_comb": True} if feature.group in _BY_DIRECTION else {"": False}
        columns += [
            Column(f"{feature.tag}_{extent}{way}", feature, by_slice, merged)
            for extent, by_slice in extents.items()
            for way, merged in ways.items()
        ]
    return columns
