import pytest

from prostatecad import InputError
from prostatecad.cli.aif_table import read_aif


@pytest.mark.parametrize(
    "text",
    [
        "time_s,plasma_mm\n0,0\n30,8.5\n120,1\n",
        "\ufeffArterial curve\n\nTime (min);Blood (mM)\n0;0\n0,5;4,25\n2;0,5\n",
        "time,Cb\n2,0.5\n0.5,4.25\n0,0\n",
        "t [ms]\tCp\n0\t0\n30000\t8.5\n120000\t1\n",
    ],
)
def test_units_and_spellings_give_the_same_curve(tmp_path, text):
    (tmp_path / "aif.csv").write_text(text, encoding="utf-8")
    aif = read_aif(tmp_path / "aif.csv", haematocrit=0.5)
    assert (aif.times_s.tolist(), aif.plasma_mm.tolist()) == ([0, 30, 120], [0, 8.5, 1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time_s,aif\n0,0\n30,8\n60,1\n", "either plasma_mm or blood_mm"),
        ("time_s,plasma_mm\n0,0\n30,\n60,1\n", "Row 3"),
        ("time_s,plasma_mm\n0,0\n30,8\n30,1\n", "must increase"),
    ],
)
def test_an_ambiguous_or_broken_table_is_refused(tmp_path, text, cause):
    (tmp_path / "aif.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_aif(tmp_path / "aif.csv", 0.42)
