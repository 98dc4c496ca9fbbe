"""Prostate MRI and PET analysis. For research, not for clinical decisions.

Every command is also a function, whose keywords are the command's options:

    cohort = prostatecad.read_cohort("study")
    study = prostatecad.scr.train(cohort)
    found = prostatecad.scr.predict(prostatecad.read_exam("exports/P01"), study.model)
"""

from prostatecad._lazy import lazy_names

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "errors": ["InputError"],
        "imaging.volume": ["Acquisition", "Grid", "Volume"],
        "imaging.io.read": ["read_volume"],
        "imaging.io.files": ["write_volume"],
        "imaging.masks": ["Segment"],
        "imaging.io.read_masks": ["read_mask", "read_segments"],
        "exam.model": ["Exam"],
        "exam.reading": ["read_exam"],
        "cohort.manifest": ["read_cohort"],
        "learning.model_file": ["load_model"],
        "drivers.output": ["Output"],
        "workflows.functions": [
            "cohort_check",
            "cohort_run",
            "cohort_scan",
            "cohort_synthesize",
            "demo",
            "evaluate",
            "exam_report",
            "export_dicom",
            "pet_register",
            "pet_suv",
            "radiomics_icc",
            "radiomics_maps",
            "radiomics_region",
            "segment_gland",
        ],
    },
    submodules=("cohort", "dce", "grade", "learning", "nomogram", "radiomics", "risk", "scr"),
)
