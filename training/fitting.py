"""Fitting the two networks of one fold."""

import logging
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from prostatecad.imaging.resample import resample
from prostatecad.imaging.volume import Volume
from prostatecad.segment import preprocessing
from prostatecad.segment.contrast import pelvis_view
from prostatecad.segment.network import Weights, run
from training import samples
from training.cases import Case
from training.samples import Sample, Source
from training.unet import LOCATOR_WIDTHS, OUTLINER_WIDTHS, UNet

_LEARNING_RATE = 6e-3
_WEIGHT_DECAY = 0.1
_WARM_UP_STEPS = 30
_PHANTOM_SHARE = 0.04
_PAINTED_SHARE = 0.15
_EXPERT_ZONES_SHARE = 0.15  # on top of those cases' share among all
_OTHER_SEQUENCE_SHARE = 0.15
_NO_GLAND_SHARE = 0.08
_PSEUDO_ZONES_FROM = 0.6  # of the steps
_PSEUDO_ZONE_WEIGHT = 0.3

log = logging.getLogger(__name__)


class Trainer:
    """A network with its optimisers. The learning rate falls to zero over `steps`."""

    def __init__(
        self,
        widths: tuple[int, ...],
        to_input: Callable[[np.ndarray], np.ndarray],
        loss: Callable[[Tensor, list[Sample]], Tensor],
        steps: int,
    ) -> None:
        self.network = UNet(widths)
        self.to_input = to_input
        self.loss = loss
        self.steps = steps
        self.step = 0
        named = dict(self.network.named_parameters())
        matrices = [value for name, value in named.items() if name.endswith(".matrix")]
        others = [value for name, value in named.items() if not name.endswith(".matrix")]
        self.optimisers = [
            torch.optim.Muon(matrices, weight_decay=_WEIGHT_DECAY, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0, fused=True),
        ]
        self.losses: list[float] = []

    def learn(self, batch: list[Sample]) -> None:
        rate = _LEARNING_RATE * min((self.step + 1) / _WARM_UP_STEPS, 1, 1.4 * (1 - self.step / self.steps))
        images = torch.from_numpy(np.stack([self.to_input(sample.signal) for sample in batch]))
        with torch.autocast("cpu", torch.bfloat16):
            logits = self.network(images)
        loss = self.loss(logits, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        self.step += 1
        self.losses.append(loss.item())
        if self.step % 100 == 0:
            recent = np.mean(self.losses[-100:])
            log.info("step %d of %d, loss %.3f, %.0f s of CPU", self.step, self.steps, recent, time.process_time())


def fit_locator(cases: list[Case], phantoms: list[Case], steps: int, random: np.random.Generator) -> Weights:
    real = [samples.source_of(case, preprocessing.SEARCH_SPACING_MM) for case in cases]
    synthetic = [samples.source_of(case, preprocessing.SEARCH_SPACING_MM) for case in phantoms]

    def draw() -> Sample:
        pool = synthetic if random.random() < 2 * _PHANTOM_SHARE else real
        sample = samples.search_sample(_any_of(pool, random), random)
        lot = random.random()
        if lot < _OTHER_SEQUENCE_SHARE:
            sample = samples.as_other_sequence(sample, random)
        elif lot < _OTHER_SEQUENCE_SHARE + _NO_GLAND_SHARE:
            sample = samples.without_gland(sample, random)
        return samples.rescanned(sample, random)

    trainer = Trainer(LOCATOR_WIDTHS, preprocessing.search_input, _locator_loss, steps)
    for _ in range(steps):
        trainer.learn([draw() for _ in range(3)])
    return trainer.network.exported()


def fit_outliner(
    cases: list[Case], phantoms: list[Case], zone_maps: list[Volume], steps: int, random: np.random.Generator
) -> Weights:
    """Part of the way through, the network labels the zones of the cases that have only a gland, and learns on."""
    real = [samples.source_of(case, preprocessing.WINDOW_SPACING_MM) for case in cases]
    synthetic = [samples.source_of(case, preprocessing.WINDOW_SPACING_MM) for case in phantoms]
    shapes = [samples.source_of_zone_map(zones) for zones in zone_maps]
    zoned = [source for source in real if source.zone_weight]

    def draw() -> Sample:
        lot = random.random()
        if lot < _PHANTOM_SHARE:
            sample = samples.window_sample(_any_of(synthetic, random), random)
        elif lot < _PHANTOM_SHARE + _PAINTED_SHARE:
            sample = samples.painted_sample(_any_of(shapes, random), _any_of(real, random), random)
        elif lot < _PHANTOM_SHARE + _PAINTED_SHARE + _EXPERT_ZONES_SHARE:
            sample = samples.window_sample(_any_of(zoned, random), random)
        else:
            sample = samples.window_sample(_any_of(real, random), random)
        return samples.rescanned(sample, random)

    trainer = Trainer(OUTLINER_WIDTHS, preprocessing.window_input, _outliner_loss, steps)
    for step in range(steps):
        if step == int(_PSEUDO_ZONES_FROM * steps):
            weights = trainer.network.exported()
            real = [source if source.zone_weight else _with_pseudo_zones(source, weights) for source in real]
        trainer.learn([draw(), draw()])
    return trainer.network.exported()


def mean_pelvis(cases: list[Case]) -> np.ndarray:
    """The mean view around the gland, of these cases and their mirror images."""
    views = []
    for case in cases:
        source = samples.source_of(case, preprocessing.WINDOW_SPACING_MM)
        view = np.sqrt(pelvis_view(Volume(source.channels[0], source.grid), source.window).array)
        views += [view, view[:, :, ::-1]]
    return np.nanmean(views, axis=0).astype(np.float16)


def _any_of(sources: list[Source], random: np.random.Generator) -> Source:
    return sources[random.integers(len(sources))]


def _with_pseudo_zones(source: Source, weights: Weights) -> Source:
    signal, gland, _ = source.channels
    image = preprocessing.window_input(resample(Volume(signal, source.grid), source.window).array)
    logits = (run(weights, image) + run(weights, image[:, :, ::-1])[:, :, ::-1]) / 2
    transition = resample(Volume(logits[..., 1], source.window), source.grid, outside=0).array > 0
    return Source(np.stack([signal, gland, transition]), source.grid, source.window, _PSEUDO_ZONE_WEIGHT)


def _seen_and_gland(batch: list[Sample]) -> tuple[Tensor, Tensor]:
    seen = np.stack([np.isfinite(sample.signal) for sample in batch], dtype=np.float32)
    return torch.from_numpy(seen), torch.from_numpy(np.stack([sample.gland for sample in batch]))


def _locator_loss(logits: Tensor, batch: list[Sample]) -> Tensor:
    """The gland is learned from T2 alone. Whether the image is a T2 is learned within the gland."""
    seen, gland = _seen_and_gland(batch)
    is_t2 = torch.tensor([float(sample.is_t2) for sample in batch]).view(-1, 1, 1, 1).expand_as(gland)
    gland_logits, t2_logits = logits.movedim(-1, 0).contiguous()
    loss = _entropy(gland_logits, gland, seen * is_t2) * 2 + _dice_loss(gland_logits.sigmoid(), gland, seen * is_t2)
    # A gland that is found in another sequence may be in the wrong place, so the surroundings count a little.
    return loss + 0.3 * _entropy(t2_logits, is_t2, seen * (gland + 0.01))


def _outliner_loss(logits: Tensor, batch: list[Sample]) -> Tensor:
    """The gland is learned wherever there is an image, and the zones within the gland.

    The peripheral zone's Dice is taken for each sample, so that a thin zone counts as much as a thick one.
    """
    seen, gland = _seen_and_gland(batch)
    gland_logits, transition_logits = logits.movedim(-1, 0).contiguous()
    loss = _entropy(gland_logits, gland, seen) * 2 + _dice_loss(gland_logits.sigmoid(), gland, seen)
    for number, sample in enumerate(batch):
        transition = torch.from_numpy(sample.transition)
        entropy = _entropy(transition_logits[number], transition, seen[number] * gland[number])
        peripheral = gland_logits[number].sigmoid() * (-transition_logits[number]).sigmoid()
        overlap = _dice_loss(peripheral, gland[number] * (1 - transition), seen[number])
        loss = loss + sample.zone_weight * (0.5 * entropy + 0.5 * overlap) / len(batch)
    return loss


def _entropy(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth, weight, reduction="sum") / (weight.sum() + 1)


def _dice_loss(probability: Tensor, truth: Tensor, seen: Tensor) -> Tensor:
    found = probability * seen
    return 1 - (2 * (found * truth).sum() + 1) / (found.sum() + (truth * seen).sum() + 1)
