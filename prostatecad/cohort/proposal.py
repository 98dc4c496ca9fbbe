"""Which role each series of an exam could play, why, and which series gets it."""

import collections
import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prostatecad.cohort.headers import Series
from prostatecad.cohort.roles import IMAGE_ROLES, MASK_ROLES, ROLES, role_in_name, words_of
from prostatecad.imaging.diffusion import b_value_in_name
from prostatecad.imaging.read_masks import ROLE_NAMES
from prostatecad.imaging.zones import ZONE_NAMES

NO_ROLE = "none"
_SCOUT = r"\b(loc|locali[sz]er|scout|survey|haste|ssfse|mip|projection|calibration|fused|fusion)\b"
_BY_PRODUCT = r"\b(sub|subtraction|eadc|exp(onential)?|fa|tensor|ttp|wash ?(in|out)|ve|vp|i?auc)\b"
_MAPS = ("adc", "ktrans", "kep", "t2_map", "t1_map", "b1")
_HIGH_B = 1000


@dataclass(eq=False)
class Claim:
    """A series' proposed role. Of several claims to a role, the highest rank wins."""

    series: Series
    role: str | None
    reason: str
    rank: tuple[float, ...] = ()
    segments: tuple[str, ...] = ()  # those of a mask file that play the role; none for the whole file
    used: bool = False
    tied: bool = False  # it won only by being the later one


def propose(exam: Sequence[Series], rules: Mapping[str, str]) -> list[Claim]:
    """`rules` are the user's: a role, or "none", for each description or pattern. The last that fits wins."""
    claims = [claim for series in exam for claim in _claims(series, exam, rules)]
    by_role = collections.defaultdict(list)
    for claim in sorted(claims, key=lambda claim: (claim.rank, claim.series.number, claim.series.key), reverse=True):
        by_role[claim.role].append(claim)
    by_role.pop(None, None)
    if "hbv" in by_role and _distinct_b(by_role.get("dwi", ())):  # an acquired high b-value belongs to its siblings
        by_role["dwi"] += [claim for claim in by_role["hbv"] if claim.rank[:2] == (0, 0) and "adc" not in by_role]
    for role, rivals in by_role.items():
        _choose(role or "", rivals)
    if "hbv" in by_role and "dwi" not in by_role:
        by_role["hbv"][0].role = "dwi"
    return claims


def rule_for(description: str, rules: Mapping[str, str]) -> str | None:
    name = description.casefold()
    fitting = (rules[key] for key in reversed(list(rules)) if name == key.casefold() or _fits(name, key))
    return next(fitting, None)


def _fits(name: str, pattern: str) -> bool:
    return "*" in pattern and fnmatch.fnmatchcase(name, pattern.casefold().replace("[", "[[]"))


def _b_value(series: Series) -> float | None:
    return max(series.b_values) if series.b_values else b_value_in_name(series.description)


def _distinct_b(rivals: Sequence[Claim]) -> bool:
    return bool(rivals) and all(claim.series.frames == 1 and _b_value(claim.series) is not None for claim in rivals)


def _choose(role: str, rivals: list[Claim]) -> None:
    """Some roles take a file for each b-value, flip angle or lesion."""
    best = rivals[0]
    peers = [claim for claim in rivals if claim.rank[:1] == best.rank[:1]]
    if role == "dwi" and _distinct_b(peers):
        chosen = list({_b_value(claim.series): claim for claim in reversed(peers)}.values())
    elif role == "vfa":
        chosen = list({claim.series.flip_angle_deg or claim: claim for claim in reversed(peers)}.values())
    elif role == "lesion" and all(
        re.search(r"\d$", claim.series.description) and not claim.segments for claim in peers
    ):
        chosen = peers
    else:
        chosen = [best]
        best.tied = any(claim.rank == best.rank for claim in rivals[1:])
    for claim in rivals:
        if claim in chosen:
            claim.used, claim.role = True, role
        elif not claim.used:
            claim.reason += f"; {'as good as' if claim.rank == best.rank else 'second to'} {best.series.description}"


def _claims(series: Series, exam: Sequence[Series], rules: Mapping[str, str]) -> list[Claim]:
    if ruled := rule_for(series.description, rules):
        return [Claim(series, None if ruled == NO_ROLE else ruled, "your rule", (1,))]
    if series.segments is not None:
        return _mask_claims(series)
    role, reason, *rank = _image_role(series, exam)
    return [Claim(series, role, reason, (0, *rank))]


def _mask_claims(series: Series) -> list[Claim]:
    names = list(dict.fromkeys(name.strip() for name in series.segments or ()))
    claims = []
    for role in ("gland", "lesion", "reference", "artery"):
        fitting = [name for name in names if re.fullmatch(ROLE_NAMES[role], name, re.IGNORECASE)]
        if fitting := [name for name in fitting if not re.search("edema|oedem", name, re.IGNORECASE)]:
            chosen = tuple(fitting if role == "lesion" else fitting[:1])
            claims.append(Claim(series, role, f"has the segment {', '.join(chosen)}", (0,), chosen))
    if zones := [name for name in names if re.search("|".join(ZONE_NAMES.values()), name, re.IGNORECASE)]:
        claims.append(Claim(series, "zones", f"has the segment {', '.join(zones)}", (0,)))
    named = role_in_name(series.description, MASK_ROLES)
    reason = "its name" if named else f"no segment's name tells: {', '.join(names[:6])}"
    return claims or [Claim(series, named, reason, (0,))]


def _image_role(series: Series, exam: Sequence[Series]) -> tuple[str | None, str, *tuple[float, ...]]:
    """The role, the reason, and what ranks the series among its rivals."""
    name, text = words_of(series.description), words_of(f"{series.description} {series.hints}")
    named = role_in_name(series.description, IMAGE_ROLES if series.dicom else ROLES)
    named = named or (None if series.dicom else role_in_name(series.hints, IMAGE_ROLES))
    if named in MASK_ROLES:
        return named, "its name"
    if not series.dicom and re.search(r"\b(mask|seg\w*|labels?|roi)\b", name):
        return None, "a mask whose name does not say of what"
    if re.search(_SCOUT, text) or series.slices < 3:
        return None, "a localiser or projection"
    if series.modality == "PT" or (named == "pet" and not series.modality):
        if series.corrected is False or re.search(r"\b(nac|no ?ac|non ?ac|uncorr\w*)\b", name):
            return None, "PET without attenuation correction"
        return "pet", "PET" + ", corrected for attenuation" * bool(series.corrected), series.frames == 1
    if series.modality not in ("", "MR") and named not in _MAPS:
        return None, f"modality {series.modality}"
    if series.component in ("subtraction", "phase", "real", "imaginary", "fat") or re.search(_BY_PRODUCT, name):
        return None, "a by-product, such as a subtraction or phase image"
    axial = series.plane in ("axial", "") and not re.search(r"\b(sag|cor)\w*", name)
    if series.component == "adc" or named in _MAPS:
        return named if named in _MAPS else "adc", "its name" if named in _MAPS else "its image type", axial
    if named in ("dwi", "hbv") or max(series.b_values, default=0) > 0 or "diffusion" in text:
        return _diffusion_role(series, named)
    return _weighted_role(series, exam, named, axial)


def _diffusion_role(series: Series, named: str | None) -> tuple[str | None, str, *tuple[float, ...]]:
    b_value = _b_value(series)
    if series.frames > 1:
        listed = ", ".join(f"{value:g}" for value in sorted(series.b_values))
        return "dwi", f"b = {listed}" if listed else f"diffusion, {series.frames} frames", 2, len(series.b_values)
    if (named == "hbv" and not series.dicom) or "calc" in series.description.casefold():
        return "hbv", "its name", 1, b_value or 0
    if (named == "hbv" and b_value is None) or (b_value or 0) >= _HIGH_B:
        return "hbv", f"b = {b_value:g}" if b_value else "its name", 0, b_value or 0
    return "dwi", "its name" if b_value is None else f"b = {b_value:g}", 1, b_value or 0


def _weighted_role(
    series: Series, exam: Sequence[Series], named: str | None, axial: bool
) -> tuple[str | None, str, *tuple[float, ...]]:
    echoes, tr_ms = {round(echo) for echo in series.echo_times_ms}, series.tr_ms
    if series.frames >= 3 and (named == "t2_echoes" or (len(echoes) >= 3 and max(echoes) >= 50)):
        return "t2_echoes", f"{series.frames} echoes", axial
    if series.frames >= 5 and len(echoes) <= 1:
        return (
            "dce",
            f"{series.frames} time points",
            series.component != "in-phase",
            "DERIVED" not in series.hints,
            series.frames,
        )
    if series.frames > 1:
        return None, f"{series.frames} images of each slice, of no known kind"
    if named == "vfa" or len(_flip_angles(series, exam)) > 1:
        return "vfa", f"flip angle {series.flip_angle_deg:g}, one of several" if series.flip_angle_deg else "its name"
    if named == "pd":
        return "pd", "its name"
    timing = f"TR {tr_ms:g} ms, TE {max(echoes)} ms" if tr_ms and echoes else ""
    if named == "t2" or (named is None and timing and (tr_ms or 0) >= 1200 and 70 <= max(echoes) <= 250):
        if not axial:
            return None, f"T2, but {series.plane if series.plane != 'axial' and series.plane else 'not axial'}"
        plain = not re.search(r"\b(fs|spair|spir|stir|tirm|fat ?sat)\b", words_of(series.description))
        return "t2", f"axial; {'its name' if named else timing}", plain, -round(series.pixel_mm or 1, 1)
    if named == "t1":
        return "t1", "its name", axial
    return None, "a single time point" if named == "dce" else "nothing tells its role"


def _flip_angles(series: Series, exam: Sequence[Series]) -> set[float]:
    """Those of the exam's fast gradient echo volumes that differ from this one in nothing else."""

    def protocol(one: Series) -> tuple[object, ...]:
        return round(one.tr_ms or 0, 1), one.slices, one.pixel_mm, one.plane, one.frames, one.component

    if not series.flip_angle_deg or not 0 < (series.tr_ms or 0) < 30:
        return set()
    return {one.flip_angle_deg for one in exam if one.flip_angle_deg and protocol(one) == protocol(series)}
