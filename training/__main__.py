"""Make the weights and their cross-validation figures: `python -m training DATA -o DIR`."""

import argparse
import dataclasses
import logging
from functools import partial
from pathlib import Path

import numpy as np
import torch

from prostatecad.segment.network import read_members
from prostatecad.tables.write import write_csv
from training.cases import FOLDS, folds_of, phantom_cases, read_cases, read_zone_maps
from training.evaluation import cross_validate, table_by_site
from training.fitting import fit_locator, fit_outliner, mean_pelvis
from training.unet import quantised

log = logging.getLogger(__name__)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds promise12 and decathlon-zones")
    parser.add_argument("-o", "--output", type=Path, required=True, help="networks already in this folder are kept")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--locator-steps", type=int, default=1400)
    parser.add_argument("--outliner-steps", type=int, default=3600)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    torch.set_num_threads(1)  # with more, the order of sums and so the weights would depend on the machine
    options.output.mkdir(parents=True, exist_ok=True)

    cases, zone_maps, phantoms = read_cases(options.data), read_zone_maps(options.data), phantom_cases()
    folds = folds_of(cases)
    arrays: dict[str, np.ndarray] = {}
    for fold, held_out in enumerate(folds):
        training_cases = [case for case in cases if case not in held_out]
        held_out_maps = {case.decathlon_case for case in held_out}
        training_maps = [zones for number, zones in zone_maps.items() if number not in held_out_maps]
        fitters = {
            "locator": partial(fit_locator, training_cases, phantoms, options.locator_steps),
            "outliner": partial(fit_outliner, training_cases, phantoms, training_maps, options.outliner_steps),
        }
        for number, (network, fit) in enumerate(fitters.items()):
            path = options.output / f"{network}{fold}.npz"
            if not path.exists():
                log.info("%s of fold %d of %d", network, fold + 1, FOLDS)
                random = np.random.default_rng([options.seed, fold, number])
                torch.manual_seed(random.integers(2**32))
                np.savez(path, allow_pickle=False, **fit(random))
            with np.load(path, allow_pickle=False) as stored:
                arrays.update({f"{fold}/{network}/{name}": array for name, array in quantised(stored).items()})
        arrays[f"{fold}/pelvis/mean"] = mean_pelvis(training_cases)
    np.savez_compressed(options.output / "weights.npz", allow_pickle=False, **arrays)

    scores = cross_validate(folds, read_members(options.output / "weights.npz"))
    write_csv(options.output / "cross-validation.csv", [dataclasses.asdict(score) for score in scores])
    print(table_by_site(scores))


if __name__ == "__main__":
    main()
