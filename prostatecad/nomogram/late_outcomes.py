"""Outcomes that take years to show, such as recurrence, when they are modelled as yes or no."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from prostatecad.clinical.follow_up import convert_time, read_follow_up
from prostatecad.clinical.follow_up_columns import duration_columns, with_durations
from prostatecad.errors import InputError
from prostatecad.nomogram.settings import NomogramSettings
from prostatecad.tables.sheet import Sheet, title_words

_LATER_EVENT = re.compile(r"\bbcr\b|recurr|relapse|progress|death|\bdied\b|re[cz]idiv")  # in an outcome's title
_FIXED_TIME = re.compile(r"\d")  # as in "BCR at 5 years", where the sheet's author has dealt with the follow-up
_ENOUGH_MONTHS = 24  # or the median time to the event, if that is shorter
_TOLERATED_SHARE = 0.1  # of the men without the event


def follow_up_cautions(settings: NomogramSettings) -> list[str]:
    """A sentence if such an outcome is modelled as yes or no; otherwise nothing."""
    if not _is_late_and_untimed(settings):
        return []
    return [f"Everyone without {settings.outcome} counts as free of it, however short the follow-up. See --time."]


def refuse_short_follow_up(sheet: Sheet, events: Sequence[bool | None], settings: NomogramSettings) -> None:
    """Refuses such an outcome if the sheet shows that many men without it were not followed for long enough to tell."""
    if not _is_late_and_untimed(settings) or settings.ignore_follow_up:
        return
    try:
        timed = with_durations(dataclasses.replace(sheet, assumed=[]))
        contact, to_event = duration_columns(timed)
        column = to_event or contact
        if column is None or column in map(sheet.find, settings.predictors):
            return
        to_events = read_follow_up(timed, [column], events)
        to_contacts = read_follow_up(timed, [contact or column], events)
    except InputError:  # nobody asked for these columns, so a fault in them stops nothing
        return
    outcome = np.array(events, float)
    event_times = np.array(to_events.times)[(outcome == 1) & np.isfinite(to_events.times)]
    last_contacts = np.array(to_contacts.times)[(outcome == 0) & np.isfinite(to_contacts.times)]
    if not event_times.size:
        return
    enough = convert_time(float(np.median(event_times)), to_events.unit, to_contacts.unit)
    if to_contacts.unit:
        enough = min(enough, convert_time(_ENOUGH_MONTHS, "months", to_contacts.unit))
    too_short = np.count_nonzero(last_contacts < enough)
    if too_short > _TOLERATED_SHARE * last_contacts.size:
        named = f"--time {column!r}" if column in sheet.columns else "--time with the columns of dates"
        shown = f"{enough:.3g} {to_contacts.unit}".strip()
        raise InputError(
            f"{too_short} of {last_contacts.size} men without {settings.outcome} were followed for under {shown}, so "
            f"they may yet have it. Give {named} for a Cox model, or --ignore-follow-up."
        )


def _is_late_and_untimed(settings: NomogramSettings) -> bool:
    words = title_words(settings.outcome)
    return not settings.time and bool(_LATER_EVENT.search(words)) and not _FIXED_TIME.search(words)
