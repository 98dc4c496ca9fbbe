"""The part that each image or mask plays in an exam, and the names by which it is known."""

import re

COHORT_FILE = "cohort.csv"
LESIONS_FILE = "lesions.csv"
FORMAT_VERSION = 1

IMAGE_ROLES = {
    "t2": "T2",
    "adc": "ADC",
    "dwi": "DWI",
    "hbv": "high-b DWI",
    "dce": "DCE",
    "ktrans": "Ktrans",
    "pet": "PET",
    "t2_echoes": "multi-echo T2",
    "t2_map": "T2 map",
    "kep": "kep",
    "t1": "T1",
    "pd": "proton-density image",
    "vfa": "flip angle series",
    "t1_map": "T1 map",
    "b1": "B1 map",
}
MASK_ROLES = {
    "gland": "gland mask",
    "zones": "zones mask",
    "lesion": "lesion mask",
    "reference": "reference mask",
    "artery": "artery mask",
}
ROLES = IMAGE_ROLES | MASK_ROLES
"""Titles by role, in the order of a cohort file's columns."""
SEVERAL = ("dwi", "vfa", "lesion")
"""Roles that may take further files, in the columns dwi_2, dwi_3 and so on."""

# The first that fits wins: t2_gland is a mask, and dwi_adc an ADC map.
_WORDS = {
    "zones": r"zones?|zonal|pz tz|tz pz",
    "lesion": r"lesions?\d*|tumou?rs?\d*|cancer|gtv\w*|cspca",
    "gland": r"(whole)?gland|wg|prostate (mask|seg\w*|label\w*|roi)|(mask|seg\w*) prostate|prostate$",
    "reference": r"reference|gluteus|muscle",
    "artery": r"artery|aif",
    "ktrans": r"k ?trans",
    "kep": r"kep",
    "adc": r"d?adc(map)?|apparent diffusion",
    "t2_map": r"t2 ?map",
    "t1_map": r"t1 ?map",
    "b1": r"b1( ?map)?",
    "t2_echoes": r"t2 ?(echoes|me|mc)|multi ?echo|me ?t2|mese|se mc",
    "hbv": r"hbv|high ?b(val(ue)?)?|\w*calc ?bval|cdwi",
    "dwi": r"dwi\w*|diff(usion)?|trace\w*|b ?\d{2,4}|b0",
    "vfa": r"vfa\w*",
    "pd": r"pdw?|proton density",
    "dce": r"dce|dyn(amic)?|perf(usion)?",
    "pet": r"pet|suv(bw)?|psma",
    "t2": r"t2(wi?|tse\w*|ax\w*|tra\w*)?",
    "t1": r"t1(wi?)?",
}
_FIRST_WORD = "(?:{}|whole|mask|seg|labels?|ep2d)\\b".format("|".join(_WORDS.values()))
_FILE_WORD = (
    r"[a-z]|nii|gz|nrrd|nhdr|mh[ad]|seq|json|bval|txt|dcm|dicom|im[ag]?|mri?|pt|rs|map|roi|series|slice|images?|scan"
    r"|volume|segmentation|file|exam|left|right|pz|tz"
)
_DATE = r"(?<!\d)(?:19\d\d(?:[-_.]?\d\d){2}|(?:\d\d[-_.]?){2}19\d\d)(?!\d)"
_COLUMNS = {
    "t2w": "t2",
    "highb": "hbv",
    "suv": "pet",
    "lesions": "lesion",
    "wholegland": "gland",
    "prostate": "gland",
    "gluteus": "reference",
    "t2multiecho": "t2_echoes",
    "multiechot2": "t2_echoes",
    **{role.replace("_", ""): role for role in ROLES},
}


def words_of(name: str) -> str:
    """A file name or series description in lower case, with single spaces between its words."""
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def role_in_name(name: str, among: dict[str, str] = ROLES) -> str | None:
    """The role that a file's stem or a series description names."""
    words = words_of(name)
    return next(
        (role for role, pattern in _WORDS.items() if role in among and re.search(rf"\b(?:{pattern})\b", words)), None
    )


def role_of_column(column: str) -> str | None:
    """The role of a column such as "T2", "gland mask", "dwi_2" or "dwi_b800"."""
    key = re.sub(r"(?:mask|path|file|image|folder)$", "", words_of(column).replace(" ", ""))
    further = re.fullmatch(rf"({'|'.join(SEVERAL)})b?\d+(?:deg)?", key)
    return further[1] if further else _COLUMNS.get(key)


def column_of(role: str, index: int) -> str:
    """The column for a role's first file, its second and so on."""
    return f"{role}_{index + 1}" if index else role


def impersonal(name: str, patient: str) -> str:
    """A file name with * for whatever could be a name or a birth date. The patient's ID and words for roles stay."""

    def kept(found: re.Match[str]) -> str:
        word = found[0].casefold()
        usual = re.fullmatch(f"{_FIRST_WORD}|{_FILE_WORD}", word) or word in re.findall(letters, patient.casefold())
        return found[0] if usual else "*"

    letters = r"[^\W\d_]+"
    return re.sub(f"{_DATE}|{letters}", kept, name)


def before_role(stem: str) -> str:
    """What precedes the first word that names a role or a mask: P01 of P01_t2_gland, and all of P01."""
    for word in re.finditer(r"[^\W_]+", stem):
        if re.match(_FIRST_WORD, words_of(stem[word.start() :])):
            return stem[: word.start()].strip("_- .")
    return stem
