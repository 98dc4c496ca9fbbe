"""What the method `scr` offers."""

from prostatecad._lazy import Deferred
from prostatecad.job import Command
from prostatecad.method import Evaluating, Measuring, Method, Predicting, Training
from prostatecad.scr.model_settings import ScrPredictSettings, ScrTrainSettings
from prostatecad.scr.settings import ScrInputs, ScrSettings, roles_to_measure

ANALYZE = Command(
    "scr analyze",
    "Register an exam's images, and measure a tumour's signal-to-clutter ratio, volume and eccentricity.",
    ScrInputs,
    ScrSettings,
    Deferred("prostatecad.scr.measuring:analyze_files"),
    run_on_exam=Deferred("prostatecad.scr.measuring:analyze_exam"),
    beside_exam=("signature", "outline", "saved_signature"),
)

METHOD = Method(
    name="scr",
    needs=("t2|adc|dwi|hbv|dce|ktrans", "gland"),
    to_train=("grade",),
    uses=("zones", "lesion"),
    clinical_values=Deferred("prostatecad.scr.prediction:clinical_values"),
    measuring=Measuring(
        run=Deferred("prostatecad.scr.measuring:measure_exam"),
        settings=ScrSettings,
        alike=("channel_set", "signature_source"),
        roles=roles_to_measure,
    ),
    training=Training(
        help="Measure every exam of a cohort, and fit and validate a nomogram for significant cancer.",
        run=Deferred("prostatecad.scr.training:train_nomogram"),
        settings=ScrTrainSettings,
    ),
    predicting=Predicting(
        help="Apply a trained SCR nomogram to one exam, or to every exam of a cohort.",
        run=Deferred("prostatecad.scr.prediction:score_exam"),
        wanted=Deferred("prostatecad.scr.description:wanted"),
        describe=Deferred("prostatecad.scr.description:describe_model"),
        settings=ScrPredictSettings,
        picture="nomogram.png",
        row=Deferred("prostatecad.scr.prediction:results_row"),
    ),
    evaluating=Evaluating(
        run=Deferred("prostatecad.scr.evaluation:score_cohort"),
        recalibrated=Deferred("prostatecad.learning.equation:recalibrated_model"),
    ),
    other_commands=(ANALYZE,),
)
