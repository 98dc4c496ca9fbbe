"""Measuring every exam of a cohort with any method."""

import dataclasses

from prostatecad.clinical.identity import SAME_PATIENT_COLUMN
from prostatecad.cohort.batch.outcomes import batch_result, write_lesions, write_results
from prostatecad.cohort.batch.runner import Outcome, run_cases
from prostatecad.cohort.label_values import VALUES_COLUMN
from prostatecad.cohort.manifest import Cohort, read_cohort
from prostatecad.cohort.needs import lacking
from prostatecad.cohort.scan.copied_columns import is_clinical
from prostatecad.cohort.settings import BatchInputs
from prostatecad.drivers.cases import measure_case, with_clinical_values
from prostatecad.drivers.mixed_units import apart_by_unit, keys_in_mixed_units
from prostatecad.job import Job
from prostatecad.method import Method, Row
from prostatecad.report.contact_sheet import write_contact_sheet
from prostatecad.results import Result
from prostatecad.settings import Settings
from prostatecad.tables.sheet import name_key

_OWN_COLUMNS = ("exam", "format_version", "synthetic", VALUES_COLUMN, SAME_PATIENT_COLUMN)  # of a cohort file


def measure_cohort(method: Method, inputs: BatchInputs, settings: Settings, job: Job) -> Result:
    measuring = method.measuring
    assert measuring is not None
    cohort = read_cohort(inputs.cohort)
    cases = with_clinical_values(method, cohort.cases, cohort.sheet, None)
    if measuring.settled:
        settings = measuring.settled(settings, cases)
    if measuring.roles:
        cases = [case.only(measuring.roles(settings, case.files), case.values) for case in cases]
    outcomes = run_cases(
        measure_case,
        cases,
        settings,
        job.destination,
        inputs,
        name=f"{method.name}: measure",
        needs=method.needs,
        prefers_gland="gland" in method.prefers,
        roles=method.roles,
        columns=None,
        arguments={"measure": measuring.run, "any_region": "gland" in method.prefers},
        figures=job.figures,
        progress=job.progress,
    )
    outcomes = [_with_what_it_lacks(outcome, method) for outcome in outcomes]
    result = batch_result(outcomes)
    for key in measuring.alike:
        kinds = sorted({str(outcome.result[key]) for outcome in outcomes if key in outcome.result.figures})
        if len(kinds) > 1:
            result.summary.append(f"The cases differ in {key} ({'; '.join(kinds)}). Compare only like with like.")

    marks = {"synthetic": "yes"} if cohort.synthetic else {}
    clinical: dict[str, Row] = {}
    if measuring.joins_clinical:
        clinical, left_out = clinical_cells(cohort)
        if left_out:
            result.assumed.append(f"These columns may identify someone, and were not joined: {', '.join(left_out)}.")

    mixed = keys_in_mixed_units([outcome.result for outcome in outcomes])

    def row(found: Result) -> Row:
        return {**apart_by_unit(measuring.row(found), found, mixed), "cautions": " ".join(found.cautions), **marks}

    def lesion_rows(found: Result) -> list[Row]:
        assert measuring.lesion_rows is not None
        return [apart_by_unit(lesion, found, mixed) for lesion in measuring.lesion_rows(found)]

    write_results(job.folder, outcomes, row, clinical)
    if measuring.lesion_rows:
        marked = {name: {**cells, **marks} for name, cells in clinical.items()}
        write_lesions(job.folder / "lesions.csv", outcomes, lesion_rows, marked)
    kind = "Synthetic cohort" if cohort.synthetic else "Cohort"
    write_contact_sheet(job.folder, f"{kind}: {method.name}", outcomes, measuring.picture)
    result.figures.update(method_settings=dataclasses.asdict(settings), synthetic=cohort.synthetic)
    if measuring.finish:
        measuring.finish(outcomes, settings, result, job)
    return result


def clinical_cells(cohort: Cohort) -> tuple[dict[str, Row], list[str]]:
    """Each case's clinical cells by its name, and the columns that were left out because they may identify someone."""
    patients = [case.group for case in cohort.cases]
    columns = dict.fromkeys(column for case in cohort.cases for column in case.values)
    own = set(map(name_key, _OWN_COLUMNS))
    kept, left_out = [], []
    for column in columns:
        cells = cohort.sheet.texts(column)
        if name_key(column) in own or not any(cells):
            continue
        if is_clinical(column, cells, patients):
            kept.append(column)
        else:
            left_out.append(column)
    rows: dict[str, Row] = {}
    for case in cohort.cases:
        row = {column: case.values[column] for column in kept}
        if case.same_patient_as:  # so that validation keeps one person's exams together
            row[SAME_PATIENT_COLUMN] = case.same_patient_as
        rows[case.name] = row
    return rows, left_out


def _with_what_it_lacks(outcome: Outcome, method: Method) -> Outcome:
    """A case that ran says what it would have been better with."""
    if outcome.status != "done":
        return outcome
    return dataclasses.replace(outcome, reason=lacking(outcome.case, method.prefers))
