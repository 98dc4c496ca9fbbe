"""Extended Tofts beside its peers, whole exams, and the largest errors on OSIPI's cases."""

import logging
import shutil
import tarfile
import tempfile
import warnings
from pathlib import Path

import dcmri
import numpy as np
import osipy
from osipi import SUITES
from scipy.optimize import curve_fit
from scipy.signal import lfilter
from support import DATA

from benchmarks._measure import PROSTATECAD, command_cost, cpu_seconds, process_cost
from prostatecad import write_volume
from prostatecad.dce import Aif, DceExam, ExtendedTofts, dce_maps, tissue_concentration
from prostatecad.dce.aif import parker_aif
from prostatecad.phantom.dce import dce_phantom

STEP_S = 4.0
TIMES = np.arange(75) * STEP_S
PLASMA = parker_aif(300, 0.42).shifted(20).at(TIMES)
START, BOUNDS = (0.1, 0.3, 0.02), ((0, 1e-3, 0), (5, 1, 1))


def peer_model(_, ktrans, ve, vp):
    """The same integral as ours, as a compiled filter, so that curve_fit is as fast as it can be."""
    x = ktrans / ve * STEP_S / 60
    flat = -np.expm1(-x) / x
    ramp = (1 - flat) / x
    return vp * PLASMA + ktrans * STEP_S / 60 * lfilter([ramp, flat - ramp], [1, -np.exp(-x)], PLASMA)


def by_curve_fit(curves, model=peer_model, **options):
    found = []
    for curve in curves:
        try:
            found.append(curve_fit(model, TIMES, curve, START, **options)[0])
        except RuntimeError:
            found.append(START)
    return found


def dcmri_model(_, ktrans, ve, vp):
    return dcmri.conc_tissue(PLASMA, t=TIMES, kinetics="HF", H=0, vb=vp, vi=ve, PS=ktrans / 60)


def fitting():
    random = np.random.default_rng(0)
    ktrans, ve, vp = random.uniform((0.02, 0.1, 0), (0.6, 0.6, 0.08), (100_000, 3)).T
    curves = tissue_concentration(TIMES, Aif(TIMES, PLASMA), ktrans, ktrans / ve, vp) + random.normal(
        0, 0.03, (100_000, 75)
    )
    seconds, fit = cpu_seconds(lambda: ExtendedTofts(TIMES, PLASMA).fit(curves))
    ours = len(curves) / seconds
    yield "Extended Tofts, 75 frames", f"{ours:,.0f} voxels/s", ""
    peers = {
        "`curve_fit`, unbounded": (1000, by_curve_fit, "75x"),
        "`curve_fit`, bounded": (500, lambda some: by_curve_fit(some, bounds=BOUNDS), ""),
        "dcmri's model under `curve_fit`": (30, lambda some: by_curve_fit(some, dcmri_model, bounds=BOUNDS), ""),
        "osipy": (1000, lambda some: osipy.fit_model("extended_tofts", some[:, None, None], PLASMA, TIMES), ""),
    }
    for name, (count, work, target) in peers.items():
        rate = count / cpu_seconds(lambda: work(curves[:count]), repeats=2)[0]  # noqa: B023
        yield f"Against {name}, {rate:,.0f} voxels/s", f"{ours / rate:,.0f}x", target
    bounded = np.array([peer_model(None, *found) for found in by_curve_fit(curves[:1000], bounds=BOUNDS)])
    ratio = fit.rss[:1000] / ((bounded - curves[:1000]) ** 2).sum(axis=1)
    yield "Residual over bounded `curve_fit`'s, worst of 1,000", f"{ratio.max():.5f}", "1"


def exams(folder):
    with tarfile.open(DATA / "images/prostatex-0000-dicom/dce.tar.xz") as archive:
        archive.extractall(folder / "dicom", filter="data")
    real = folder / "dicom", "--gland", DATA / "images/prostatex-mpmri/ProstateX-0000/gland.nii.gz"
    for name, words, target in (
        ("720 DICOM files to saved maps", real, "5 s, 1 GB"),
        ("The same with motion correction", (*real, "--motion-correction"), ""),
        ("The same with no mask", real[:1], ""),
    ):
        yield name, "{:.1f} s, {:.0f} MB".format(*command_cost("dce", "maps", *words)), target
    for shape in ((20, 96, 108), (50, 192, 216)):
        phantom = dce_phantom(shape=shape)
        exam, size = (
            DceExam(phantom.series, phantom.masks["gland"]),
            f"Synthetic, {np.prod(shape):,} voxels x 50 frames",
        )
        write_volume(exam.dce, folder / "dce.nrrd", compress=False)
        write_volume(exam.gland, folder / "gland.nrrd")
        seconds, megabytes = command_cost("dce", "maps", folder / "dce.nrrd", "--gland", folder / "gland.nrrd")
        python = cpu_seconds(lambda: dce_maps(exam), repeats=2)[0]  # noqa: B023
        yield size, f"Python {python:.2f} s; command {seconds:.1f} s, {megabytes:.0f} MB", "linear"
    yield whole_pelvis(folder)


def whole_pelvis(folder):
    """The worst case: every voxel is tissue, and takes four bytes."""
    write_volume(dce_phantom(shape=(30, 256, 256), frames=80).series, folder / "pelvis.nii")
    costs = []
    for _ in range(3):
        costs.append(process_cost(*PROSTATECAD, "dce", "maps", folder / "pelvis.nii", "-o", folder / "pelvis"))
        shutil.rmtree(folder / "pelvis")
    cost = "{:.1f} s, {:.1f} s of CPU, {:.0f} MB".format(*min(costs))
    return "Synthetic, 256 x 256 x 30 x 80 floats, no mask and no air", cost, "10 s, 1.5 GB"


def run():
    logging.disable(logging.WARNING)
    with warnings.catch_warnings(action="ignore"):
        yield from fitting()
    with tempfile.TemporaryDirectory() as folder:
        yield from exams(Path(folder))
    for name, suite in SUITES.items():
        worst = {}
        for quantity, found, truth in suite():
            worst[quantity] = max(worst.get(quantity, 0), np.abs(found - truth).max())
        yield f"OSIPI: {name}", ", ".join(f"{quantity} {error:.2g}" for quantity, error in worst.items()), ""
