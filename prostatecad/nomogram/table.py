"""From a sheet to the rows that a nomogram is fitted to."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prostatecad.clinical.follow_up import FollowUp, read_follow_up
from prostatecad.errors import InputError
from prostatecad.learning.combat import MIN_ROWS_OF_A_SITE
from prostatecad.learning.feature_columns import read_features
from prostatecad.learning.leaks import why_leaked
from prostatecad.learning.model_table import ModelTable, categories, model_table, read_outcome, read_patients
from prostatecad.learning.radiomic_score import Features
from prostatecad.learning.score_equation import SCORE
from prostatecad.nomogram.features import RADIOMICS, fragile_features, is_pattern, matching_columns
from prostatecad.nomogram.late_outcomes import refuse_short_follow_up
from prostatecad.nomogram.settings import NomogramSettings
from prostatecad.tables.sheet import Sheet, title_words

_SAME_AS_TIME = 0.98  # a rank correlation with the follow-up that no honest predictor has


@dataclass(frozen=True)
class NomogramTable:
    endpoint: str
    rows: ModelTable
    time: np.ndarray | None  # of each of `rows`, for a Cox model
    time_unit: str
    features: Features | None
    ignored: dict[str, str]  # why a column that was offered as a feature is none


def read_table(sheet: Sheet, settings: NomogramSettings, robust: Path | None) -> NomogramTable:
    """`robust` is the table of ICCs, if there is one."""
    predictors = [word for word in settings.predictors if not is_pattern(sheet, word)]
    patterns = [*settings.features, *(word for word in settings.predictors if word not in predictors)]
    if not predictors and not patterns:
        patterns = [RADIOMICS]
    _check_combination(settings, predictors, has_features=bool(patterns), has_iccs=robust is not None)
    named = [sheet.find(name) or name for name in (settings.outcome, *settings.time, *predictors)]
    if twice := [name for name, count in Counter(named).items() if count > 1]:
        raise InputError(f"{twice[0]} is named twice among the outcome and the predictors. Name it once.")

    labels, endpoint = _outcome(sheet, settings)
    refuse_short_follow_up(sheet, labels, settings)
    needed: dict[str, list[bool]] = {}
    follow_up = FollowUp([], "")
    if settings.time:
        follow_up = read_follow_up(sheet, settings.time, labels, unit=settings.time_unit)
        needed["follow-up"] = np.isfinite(follow_up.times).tolist()
    columns: dict[str, np.ndarray] = {}
    ignored: dict[str, str] = {}
    if patterns:
        taken = [*named, *(sheet.column(name) for name in (settings.patient_column, settings.site) if name)]
        names = matching_columns(sheet, patterns, taken)
        columns, ignored = _usable_features(sheet, names, labels, follow_up, settings, robust)
        needed["features"] = (np.isnan(list(columns.values())).mean(axis=0) < 0.5).tolist()
    rows = model_table(
        sheet,
        labels,
        predictors,
        categorical=settings.categorical,
        log=settings.log,
        patient_column=settings.patient_column,
        also_needed=needed,
    )
    used = np.isin(sheet.row_numbers, rows.row_numbers)
    time = np.array(follow_up.times)[used] if settings.time else None
    for predictor, values in zip(rows.predictors, rows.X.T, strict=True):
        if time is not None and predictor.name not in settings.keep and _restates(values, time):
            raise InputError(f"{predictor.name} seems to restate the follow-up. Leave it out, or name it with --keep.")
    features = _features(sheet, columns, used, settings) if columns else None
    return NomogramTable(endpoint, rows, time, follow_up.unit, features, ignored)


def _check_combination(
    settings: NomogramSettings, predictors: list[str], *, has_features: bool, has_iccs: bool
) -> None:
    if not has_iccs:
        settings.refuse_changed("min_icc", because="without --robust")
    if has_features:
        settings.refuse_changed("search", "as_published", because="to a radiomic score")
        if SCORE in predictors:
            raise InputError(f"Beside --features, a predictor cannot be called {SCORE}. Rename the column.")
        if stray := [name for name in (*settings.log, *settings.categorical) if name not in predictors]:
            raise InputError(f"--log and --categorical take single predictors, and {stray[0]} is a pattern.")
        return
    settings.refuse_changed("max_correlation", "combat", because="without --features")
    if has_iccs:
        raise InputError("--robust does not apply without --features. Leave it out.")
    if stray := [name for name in settings.keep if name not in predictors]:
        raise InputError(f"--keep names {stray[0]}, which is not among --predictors.")


def _outcome(sheet: Sheet, settings: NomogramSettings) -> tuple[list[bool | None], str]:
    words = title_words(settings.outcome).split()
    if settings.time and not settings.positive and any(word.startswith(("cens", "cnsr", "zensi")) for word in words):
        raise InputError(
            f"In {settings.outcome}, 1 could mean the event or its absence. Name the event's value with --positive."
        )
    return read_outcome(
        sheet, settings.outcome, endpoint=settings.endpoint, positive=settings.positive, default_endpoint="isup3"
    )


def _usable_features(
    sheet: Sheet,
    names: list[str],
    labels: list[bool | None],
    follow_up: FollowUp,
    settings: NomogramSettings,
    robust: Path | None,
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    y, patients = np.array(labels, float), read_patients(sheet, settings.patient_column)
    patient_array, times = np.array(patients), np.array(follow_up.times)
    columns, ignored = read_features(sheet, names, y, patients)
    kept = {sheet.column(name) for name in settings.keep if sheet.find(name)}
    for name, values in columns.items():
        if name not in kept and (why_leaked(values, y, patient_array) or (settings.time and _restates(values, times))):
            ignored[name] = "it seems to restate the outcome"
    if robust:
        ignored |= fragile_features(robust, [name for name in columns if name not in ignored], settings.min_icc)
    columns = {name: values for name, values in columns.items() if name not in ignored}
    if not columns:
        reasons = "; ".join(f"{count}: {why}" for why, count in Counter(ignored.values()).most_common(3))
        raise InputError(f"None of the {len(names)} columns can serve as a feature ({reasons}).")
    return columns, ignored


def _restates(values: np.ndarray, time: np.ndarray) -> bool:
    known = np.isfinite(values + time)
    ranks = [np.unique(column[known], return_inverse=True)[1] for column in (values, time)]
    if min(len(set(rank)) for rank in ranks) < 10:
        return False
    return bool(abs(np.corrcoef(np.array(ranks, float))[0, 1]) > _SAME_AS_TIME)


def _features(sheet: Sheet, columns: dict[str, np.ndarray], used: np.ndarray, settings: NomogramSettings) -> Features:
    values = np.column_stack(list(columns.values()))[used]
    if blanks := np.isnan(values).sum():
        sheet.assume(f"In the features, {blanks} blank cells take the median of the training rows.")
    sites = [""] * len(values)
    if settings.site and settings.combat:
        cells = [site for site, is_used in zip(categories(sheet.texts(settings.site)), used, strict=True) if is_used]
        if None in cells:
            number = np.array(sheet.row_numbers)[used][cells.index(None)]
            raise InputError(f"Row {number} names no site in {settings.site}. Fill it in.")
        sites = list(map(str, cells))
        if sum(count >= MIN_ROWS_OF_A_SITE for count in Counter(sites).values()) < 2:
            raise InputError(
                f"ComBat needs two sites of {MIN_ROWS_OF_A_SITE} rows or more, and {settings.site} has fewer. "
                "Name another column, or leave out --site."
            )
    return Features(list(columns), values, sites, settings.max_correlation)
