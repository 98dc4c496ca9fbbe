import re

from prostatecad.learning.model_file import load_model

METHODS = "dce", "scr", "risk", "grade"


def test_the_demo_keeps_four_synthetic_models_and_one_report(cli):
    folder, result = cli("demo", "--patients", 12)
    assert set(result["models"]) == set(METHODS)
    for method in METHODS:
        assert load_model(folder / method / "model.pcad", method).synthetic
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "The data are synthetic" in page
    assert page.count("<img") >= 3 * len(METHODS)
    assert str(folder) not in page
    links = re.findall(r'href="\./([^"]+)"', page)
    assert len(links) == len(METHODS)
    assert all((folder / link).is_file() for link in links)
