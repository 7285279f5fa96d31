"""Fit the texture model from half faces that are sharp, well lit and bare."""

from dataclasses import dataclass

import cv2
import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.colour import brightness, to_log
from webui_anon.core.faces import AGE_GROUPS, GENDERS
from webui_anon.core.geometry import smoothstep
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.fitting.donors import Donor
from webui_anon.fitting.shape import is_frontal, signed
from webui_anon.runtime.threads import ordered_map
from webui_anon.synthesis.appearance import TEXTURE_PX, expression_of, group_index, tone_of
from webui_anon.synthesis.lighting import Lighting, colourfulness
from webui_anon.synthesis.template import Template
from webui_anon.synthesis.warp import spread

_MODES = 56
_CONTRAST = 0.15  # of a well-exposed face, around eyes and lips; every donor is brought to it
_GLASSES = 0.06  # the step in brightness that a frame makes across the bridge of the nose
_HALF = TEXTURE_PX // 2
_GROUPS = len(AGE_GROUPS) * len(GENDERS)
FEWEST_PER_GROUP = 20
"""A mean of fewer people would begin to show them."""


@dataclass
class _Sample:
    half: Array
    group: int
    measures: Array
    glasses: float
    sharpness: float


def _blur(values: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(values, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)


class _Sampler:
    def __init__(self, template: Template) -> None:
        self.template, self.lighting = template, Lighting(template)
        self.surface = template.surface(TEXTURE_PX) & ~template.area(Part.LIPS_INNER, TEXTURE_PX, 0.008)  # no teeth
        at = Landmarks(template.texels(TEXTURE_PX)).at
        x, y = np.round(at(Part.NOSE_BRIDGE)).astype(int)
        self._bridge = np.s_[y - 10 : y + 14, x - 5 : x + 6]
        features = (Part.RIGHT_EYE, Part.RIGHT_BROW, Part.LIPS_OUTER)
        self.features = np.any([template.area(part, TEXTURE_PX, 0.035) for part in features], 0)[:, :_HALF]
        self.inner = template.area(Part.OUTLINE, TEXTURE_PX, -0.07)[:, :_HALF]

    def __call__(self, donor: Donor) -> _Sample | None:
        """The better seen half of a face in colour, neither dark nor burnt out, with its eyes open."""
        light = self.lighting.measure(donor.image, donor.landmarks)
        measures = np.append(expression_of(self.template.frontal(donor.landmarks.points)), tone_of(light))
        if colourfulness(light) < 1 or not 4.2 < measures[-1] < 5.45 or measures[3] < 0.03:
            return None
        texture, seen = self.template.unwrap(donor.image, donor.landmarks, TEXTURE_PX)
        detail = spread(to_log(texture) - self.lighting.field(light, TEXTURE_PX), self.surface.astype(np.float32))
        level = brightness(detail)
        across_bridge = _blur(level, 0.8)[self._bridge].mean(1)
        if seen[:, _HALF:].sum() > seen[:, :_HALF].sum():
            detail, level = detail[:, ::-1], level[:, ::-1].copy()
        fine = (level - _blur(level, 1.5))[:, :_HALF][self.features].std()
        coarse = (level - _blur(level, 6))[:, :_HALF][self.features].std()
        group = group_index(donor.age_group, donor.gender)
        gain = np.float32(_CONTRAST / coarse)
        if not 0.5 < gain < 2:
            return None
        glasses = float(np.abs(np.diff(across_bridge)).max() * gain)
        return _Sample(detail[:, :_HALF] * gain, group, measures, glasses, fine / coarse)


def _screened(samples: list[_Sample], sampler: _Sampler) -> list[_Sample]:
    """Drop glasses and blur, then whatever is far from its group on bare skin: hair, hands, marks, bad fits."""
    kept = []
    for group in range(_GROUPS):
        members = [sample for sample in samples if sample.group == group and sample.glasses < _GLASSES]
        blurred = np.quantile([sample.sharpness for sample in members], 0.25)
        members = [sample for sample in members if sample.sharpness > blurred]
        halves = np.array([sample.half for sample in members])
        unusual = np.abs([_blur(half, 1.5) for half in halves - np.median(halves, 0)]).max(3)
        worst = np.quantile(unusual[:, sampler.inner & ~sampler.features], 0.99, axis=1)
        count = max(round(0.6 * len(members)), FEWEST_PER_GROUP)
        if count > len(members):
            raise ValueError(f"Group {group} has {len(members)} usable donors, and needs {FEWEST_PER_GROUP}.")
        kept += [members[index] for index in np.argsort(worst)[:count]]
    return kept


def _aligned(half: Array, target: Array) -> Array:
    """Slide brows, nostrils and lips onto the target's, which the mesh does only roughly, so that means stay sharp."""

    def grey(values: Array) -> Array:
        level = brightness(values)
        return np.clip(150 + 170 * (level - _blur(level, 10)), 0, 255).astype(np.uint8)

    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    finder.setFinestScale(0)
    flow = _blur(finder.calc(grey(target), grey(half), np.zeros((0, 0), np.float32)).clip(-5, 5), 2.5)
    flow[..., 0] *= smoothstep(np.arange(_HALF)[::-1] / 6)  # the midline stays where it is
    grid = np.dstack(np.meshgrid(np.arange(_HALF), np.arange(TEXTURE_PX))).astype(np.float32)
    return cv2.remap(half, grid + flow, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def fit_textures(donors: list[Donor], template: Template) -> dict[str, Array]:
    """The texture fields of ``Appearance``."""
    sampler = _Sampler(template)
    candidates = ordered_map(sampler, [donor for donor in donors if is_frontal(donor, 28)])
    samples = _screened([sample for sample in candidates if sample], sampler)
    groups = np.array([sample.group for sample in samples])
    print(f"Texture donors per group: {np.bincount(groups).tolist()}")

    halves = np.array([sample.half for sample in samples])
    for _ in range(2):
        targets = [np.median(halves[groups == group], 0) for group in range(_GROUPS)]
        halves = np.array([_aligned(sample.half, targets[sample.group]) for sample in samples])

    # Near the outline donors show hair and background, so detail fades out there. On bare skin, what stands
    # far out from a group is a mark or a shadow, and is held back.
    whole = template.area(Part.OUTLINE, TEXTURE_PX).astype(np.uint8)
    inside = cv2.distanceTransform(whole, cv2.DIST_L2, 5)[:, :_HALF, None] / TEXTURE_PX
    typical = np.array([np.median(halves[groups == group], 0) for group in range(_GROUPS)])[groups]
    limit = 0.16 + 0.5 * _blur(sampler.features.astype(np.float32), 3)[..., None]
    own = limit * np.tanh((halves - typical) / limit) * smoothstep((inside - 0.02) / 0.1)
    # Broad patches and most differences of colour come from the donor's light and camera, not from the face.
    own -= 0.55 * np.array([_blur(each, 12) for each in own])
    level = brightness(own)[..., None]
    holes = ~sampler.surface[:, :_HALF] & sampler.inner
    own = (level + 0.3 * (own - level)) * (1 - np.minimum(1.5 * _blur(holes.astype(np.float32), 2), 0.9))[..., None]
    halves = typical * smoothstep(inside / 0.07 + 0.1) + own

    measures = np.array([sample.measures for sample in samples])
    design = np.hstack([np.eye(_GROUPS)[groups], (measures - measures.mean(0)) / measures.std(0)])
    flat = halves.reshape(len(samples), -1)
    fitted = (np.linalg.pinv(design) @ flat).astype(np.float32)
    residuals = flat - design.astype(np.float32) @ fitted
    modes = signed(np.linalg.svd(residuals, full_matrices=False)[2][:_MODES])
    amounts = residuals @ modes.T
    # Children, women and men each vary in their own ways, so that only men draw a beard's shadow.
    kinds = np.array(
        [0 if age in ("infant", "child") else 1 + GENDERS.index(sex) for age in AGE_GROUPS for sex in GENDERS]
    )
    spreads = np.array([np.linalg.cholesky(np.cov(amounts[kinds[groups] == kind].T)).T for kind in kinds])
    steps = np.abs(modes).max(1) / 127
    shape = (-1, TEXTURE_PX, _HALF, 3)
    means = [mean + 0.9 * (mean - _blur(mean, 1.6)) for mean in fitted[:_GROUPS].reshape(shape)]  # averaging blurs
    return {
        "texture_means": np.array(means, np.float16),
        "texture_modes": np.round(modes / steps[:, None]).reshape(shape).astype(np.int8),
        "texture_scales": (spreads * steps).astype(np.float32),
        "texture_effects": fitted[_GROUPS:].reshape(shape).astype(np.float16),
        "effect_means": measures.mean(0),
        "effect_spreads": measures.std(0),
    }
