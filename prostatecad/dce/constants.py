"""Literature values, each at 1.5 T and at 3 T."""

import re

import numpy as np

PROSTATE_T1_MS = (1317.0, 1597.0)
BLOOD_T1_MS = (1440.0, 1650.0)
USUAL_FIELD_T = 3.0
USUAL_AGENT = "gadopentetate"
_RELAXIVITY = {  # r1 in plasma at 37 C, 1/(s mM)
    "gadopentetate": ("gadopent|magnevi|dtpa(?!.?bma)", (4.1, 3.7)),
    "gadoterate": ("gadotera|gadoteric|dota|clariscan", (3.6, 3.5)),
    "gadobutrol": ("gadobut|gad[oa]vist", (5.2, 5.0)),
    "gadoteridol": ("gadoterid|prohance", (4.1, 3.7)),
    "gadodiamide": ("gadodia|omniscan|dtpa.?bma", (4.3, 4.0)),
    "gadobenate": ("gadoben|multihance", (6.3, 5.5)),
    "gadopiclenol": ("gadopic|elucirem|vueway", (12.8, 11.6)),
}


def at_field(values: tuple[float, float], field_t: float) -> float:
    return float(np.interp(field_t, (1.5, 3.0), values))


def agent_named(header_text: str | None) -> str | None:
    matches = (
        name for name, (pattern, _) in _RELAXIVITY.items() if re.search(pattern, header_text or "", re.IGNORECASE)
    )
    return next(matches, None)


def relaxivity_of(agent: str, field_t: float) -> float:
    return at_field(_RELAXIVITY[agent][1], field_t)
