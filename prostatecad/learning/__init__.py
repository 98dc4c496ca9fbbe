"""Patient-grouped validation, metrics, logistic regression, grades and model files, shared by all methods.

`grades`, `risk_groups`, `settings`, `equation` and `model_file` need only what Slicer bundles.
"""

from prostatecad._lazy import lazy_names

__getattr__, __all__ = lazy_names(
    __name__,
    {
        "curves": ["calibration", "decision_curves", "net_benefit", "roc"],
        "equation": ["Equation", "Predictor"],
        "grades": ["ENDPOINTS", "Grade", "highest_grade", "parse_grade", "weighted_grade"],
        "held_out": ["HeldOut"],
        "logistic": ["LogisticModel"],
        "metrics": ["Estimate", "auc", "compare", "delong", "patient_mean", "performance"],
        "model_file": ["ModelFile", "load_model"],
        "risk_groups": ["Stage", "damico_group", "eau_group", "parse_stage"],
        "splitters": ["FixedPatientSplit", "LeaveOnePatientOut", "MonteCarloPatients", "RepeatedPatientKFold"],
        "validation": ["bootstrap_optimism", "permutation_test", "validate"],
    },
)
