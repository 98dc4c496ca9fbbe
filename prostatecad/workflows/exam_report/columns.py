"""An exam's figures as tables and as text, for the files, the page and the Slicer panel. This imports no numpy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from prostatecad.method import Row, single_values
from prostatecad.results import Result

POINT_COLUMNS = ("position_l_mm", "position_p_mm", "position_s_mm")
_NO_FIGURES = ("rank", "source", *POINT_COLUMNS)
NOT_MEASURED = "\u2013"


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    unit: str = ""
    format: str = ""

    def text(self, row: Row) -> str:
        value = row.get(self.key)
        return NOT_MEASURED if value is None else format(value, self.format)


COLUMNS = (
    Column("lesion", "Lesion"),
    Column("pi_rads", "Your PI-RADS"),
    Column("lesion_grade", "Grade"),
    Column("side", "Side"),
    Column("level", "Level"),
    Column("zone", "Zone"),
    Column("sector", "Sector"),
    Column("suspicion", "Stands out", "SD", ".1f"),
    Column("diameter_mm", "Diameter", "mm", ".0f"),
    Column("volume_ml", "Volume", "ml", ".2f"),
    Column("capsule_contact_mm", "Capsule contact", "mm", ".0f"),
    Column("adc_mean", "ADC mean", "1e-6 mm2/s", ".0f"),
    Column("adc_p10", "ADC p10", "1e-6 mm2/s", ".0f"),
    Column("adc_ratio", "ADC ratio", "", ".2f"),
    Column("scr", "SCR", "", ".1f"),
    Column("eccentricity", "Eccentricity", "", ".2f"),
    Column("curve_type", "Curve"),
    Column("ktrans", "Ktrans", "", ".2f"),  # its unit is the exam's `ktrans_unit`
    Column("kep", "kep", "1/min", ".2f"),
    Column("suv_max", "SUVmax", "", ".1f"),
    Column("suv_peak", "SUVpeak", "", ".1f"),
    Column("psma_volume_ml", "PSMA volume", "ml", ".2f"),
)


def shown_columns(rows: Sequence[Row]) -> list[Column]:
    """The columns in which some lesion has a value."""
    return [column for column in COLUMNS if any(row.get(column.key) is not None for row in rows)]


def gland_facts(figures: Mapping[str, Any]) -> dict[str, str]:
    """The exam's own figures by title, the most read first."""
    facts = {"Gland": f"{figures['gland_volume_ml']:.0f} ml"}
    if figures["psa"] is not None:
        facts["PSA"] = f"{figures['psa']:g} ng/ml"
        facts["PSA density"] = f"{figures['psa_density']:.2f} ng/ml\u00b2"
    if figures["peripheral_volume_ml"] is not None:
        facts["Peripheral zone"] = f"{figures['peripheral_volume_ml']:.0f} ml"
        facts["Transition zone"] = f"{figures['transition_volume_ml']:.0f} ml"
    diameters = (f"{figures[key]:.0f}" for key in ("width_mm", "depth_mm", "height_mm"))
    facts["Width \u00d7 AP \u00d7 height"] = " \u00d7 ".join(diameters) + " mm"
    facts["Ellipsoid volume"] = f"{figures['ellipsoid_volume_ml']:.0f} ml"
    eau, damico = figures["eau_risk_group"], figures["damico_risk_group"]
    if eau:
        facts["EAU risk group"] = eau
    if damico and damico != eau:
        facts["D'Amico risk group"] = damico
    return facts


def lesion_rows(result: Result) -> list[Row]:
    """The rows of lesions.csv."""
    return [_flat(lesion) for lesion in result["lesions"]]


def exam_row(result: Result) -> Row:
    """An exam's cells of results.csv. The PSA is the sheet's.

    The first candidate and the first drawn lesion have separate columns: where only cancers are drawn, one column for
    both would show the outcome by the manner of outlining.
    """
    row = {key: value for key, value in single_values(result).items() if key not in ("psa", "label")}
    drawn = result["lesions"] if result["lesion_source"] == "drawn" else []
    for prefix, lesions in (("first", result["first_candidate"]), ("drawn", drawn[:1])):
        for lesion in map(_flat, lesions):
            row.update({f"{prefix}_{key}": value for key, value in lesion.items() if key not in _NO_FIGURES})
    return row


def _flat(lesion: Row) -> Row:
    # A blank column of ours would push the sheet's own scores or grades aside.
    row = {key: value for key, value in lesion.items() if value is not None or key not in ("pi_rads", "lesion_grade")}
    row["sectors"] = "; ".join(row["sectors"])
    row.update(zip(POINT_COLUMNS, row.pop("position_lps_mm"), strict=True))
    return row
