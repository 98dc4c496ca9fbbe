"""What `nomogram` does unasked with a sheet's follow-up and its Gleason patterns."""

import numpy as np

from prostatecad.tables.write import write_csv

QUICK = "--repeats", 1, "--no-figures"


def surgeries(tmp_path, shortest_months, outcome="BCR"):
    random = np.random.default_rng(0)
    rows = []
    for psa in random.lognormal(2, 0.6, 80):
        recurs_at, leaves_at = random.exponential(400 / psa), random.uniform(shortest_months, shortest_months + 50)
        months = round(min(recurs_at, leaves_at), 1)
        rows.append({"PSA": round(psa, 1), outcome: int(recurs_at < leaves_at), "Follow-up (months)": months})
    write_csv(tmp_path / "sheet.csv", rows)
    return "nomogram", tmp_path / "sheet.csv", "--outcome", outcome, "--predictors", "PSA", *QUICK


def test_men_who_were_followed_briefly_are_not_counted_as_cured(tmp_path, cli, refused):
    words = surgeries(tmp_path, shortest_months=1)
    assert "Give --time 'Follow-up (months)' for a Cox model" in refused(*words)
    assert "c_index" in cli(*words, "--time", "Follow-up (months)")[1]
    _, result = cli(*words, "--ignore-follow-up", output="anyway")
    assert "c_index" not in result and "however short the follow-up" in str(result)


def test_a_long_follow_up_or_an_outcome_at_a_fixed_time_needs_no_cox_model(tmp_path, cli):
    assert "c_index" not in cli(*surgeries(tmp_path, shortest_months=60))[1]
    assert "however short" not in str(cli(*surgeries(tmp_path, 1, "BCR by 2 years"), output="fixed")[1])


def test_gleason_patterns_in_two_columns_give_the_same_model_as_written_grades(tmp_path, cli):
    random = np.random.default_rng(1)
    patterns = random.choice((3, 4), (60, 2)).tolist()
    psa = [round(random.lognormal(first / 2, 0.5), 1) for first, _ in patterns]
    apart = [
        {"PSA": value, "Gleason primary": a, "Gleason secondary": b}
        for value, (a, b) in zip(psa, patterns, strict=True)
    ]
    write_csv(tmp_path / "apart.csv", apart)
    write_csv(
        tmp_path / "written.csv",
        [{"PSA": value, "grade": f"{a}+{b}"} for value, (a, b) in zip(psa, patterns, strict=True)],
    )
    results = [
        cli("nomogram", tmp_path / f"{name}.csv", "--outcome", "grade", "--predictors", "PSA", *QUICK, output=name)[1]
        for name in ("apart", "written")
    ]
    assert results[0]["coefficients"] == results[1]["coefficients"]
    model = tmp_path / "written/model.pcad"
    assert cli("evaluate", tmp_path / "apart.csv", "--model", model, "--no-figures", output="tested")[1]["auc"] > 0.6
