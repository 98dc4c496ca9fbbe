"""Our results on the OSIPI reference cases, for the tests and for the table in the docs."""

import csv

import numpy as np
from support import DATA

from prostatecad.dce import ExtendedTofts, Patlak, Tofts, concentration_from_enhancement, fit_t1_ms, parker_blood_mm

TOLERANCES = {  # official (absolute, relative)
    "Ktrans": (0.005, 0.1),
    "ve": (0.05, 0),
    "vp": (0.025, 0),
    "delay": (1, 0),
    "R1": (0.05, 0.05),
    "concentration": (1e-5, 1e-5),
    "AIF": (1e-4, 0.01),
    "delayed AIF": (0.1, 0.1),
}


def rows(name):
    with (DATA / "reference/osipi-dce" / f"{name}.csv").open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            yield {key.strip(): np.array(cell.split(), float) for key, cell in row.items() if key != "label"}


def tofts(model, name, delay_s):
    for row in rows(name):
        shift = round(delay_s / (row["t"][1] - row["t"][0]))
        curve = np.concatenate([np.zeros(shift), row["C"]])[: len(row["C"])]
        fit = model(row["t"], row["ca"]).fit(curve, delay_s=(-10, 10) if delay_s else 0)
        yield "Ktrans", fit.ktrans_per_min, row["Ktrans"]
        yield "ve", fit.ve, row["ve"]
        if model.has_vp:
            yield "vp", fit.vp, row["vp"]
        if delay_s:
            yield "delay", fit.delay_s, row["arterialdelay"] + delay_s


def patlak(delay_s):
    for row in rows(f"patlak_sd_0.02_delay_{delay_s}"):
        fit = Patlak(row["t"], row["cp_aif"]).fit(row["C_t"], delay_s=(-10, 10) if delay_s else 0)
        yield "Ktrans", fit.ktrans_per_min, row["ps"]
        yield "vp", fit.vp, row["vp"]
        if delay_s:
            yield "delay", fit.delay_s, row["arterial_delay"]


def t1(name, tr_to_ms, truth, b1=False):
    for row in rows(name):
        angles = row["FA"] * (row["B1"] / 100 if b1 else 1)
        yield "R1", 1000 / fit_t1_ms(row["s"], row["TR"] * tr_to_ms, angles), truth(row)


def concentration():
    for row in rows("SI2Conc_data"):
        enhancement = row["s"] / row["s"][1 : int(row["numbaselinepts"][0])].mean() - 1
        facts = 1000 * row["T1base"][0], 1000 * row["TR"][0], row["FA"][0], row["r1"][0]
        yield "concentration", concentration_from_enhancement(enhancement, *facts)[1:], row["conc"][1:]


def parker(name, quantity):
    for row in rows(name):
        yield quantity, parker_blood_mm(60 * row["time"] - row["delay"]), row["Cb"]


SUITES = {
    "Tofts": lambda: tofts(Tofts, "dce_DRO_data_tofts", 0),
    "Tofts with delay": lambda: tofts(Tofts, "dce_DRO_data_tofts", 5),
    "Extended Tofts": lambda: tofts(ExtendedTofts, "dce_DRO_data_extended_tofts_subset", 0),
    "Extended Tofts with delay": lambda: tofts(ExtendedTofts, "dce_DRO_data_extended_tofts_subset", 5),
    "Patlak": lambda: patlak(0),
    "Patlak with delay": lambda: patlak(5),
    "T1, prostate": lambda: t1("t1_prostate_data", 1, lambda row: 1000 / row["T1 nonlinear"]),
    "T1, prostate with B1": lambda: t1("t1_prostate_data", 1, lambda row: 1000 / row["T1 nonlinear B1cor"], b1=True),
    "T1, brain": lambda: t1("t1_brain_data", 1000, lambda row: row["R1"]),
    "T1, QIBA": lambda: t1("t1_quiba_data", 1000, lambda row: 1000 * row["R1"]),
    "Signal to concentration": concentration,
    "Parker AIF": lambda: parker("ParkerAIF_ref", "AIF"),
    "Parker AIF with delay": lambda: parker("ParkerAIF_ref_with_delay", "delayed AIF"),
}
