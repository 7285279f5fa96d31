"""Fit the mean mesh, and the ways in which people's face shapes differ."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

from webui_anon.core.arrays import Array
from webui_anon.core.geometry import smoothstep
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.fitting.donors import Donor
from webui_anon.synthesis.appearance import expression_of, group_index, posture_of
from webui_anon.synthesis.template import OPENINGS, Template

_MODES = 20
_FLIP = np.array([-1, 1, 1])


def is_frontal(donor: Donor, limit_deg: float) -> bool:
    yaw, pitch, _ = donor.landmarks.pose
    return max(abs(yaw), abs(pitch)) < limit_deg


def _mirror_of(shape: Array) -> Array:
    """For each point, the one opposite it."""
    return np.asarray(linear_sum_assignment(cdist(shape, shape * _FLIP, "sqeuclidean"))[1])


def _symmetric(shapes: Array, mirror: Array) -> Array:
    return np.asarray((shapes + shapes[..., mirror, :] * _FLIP) / 2)


def fit_template(donors: list[Donor]) -> Template:
    meshes = [donor.landmarks for donor in donors if is_frontal(donor, 15)]
    shapes = np.array([(mesh.skin - mesh.skin.mean(0)) @ mesh.axes.T / mesh.size for mesh in meshes])
    mirror = _mirror_of(shapes.mean(0))
    shape = _symmetric(shapes.mean(0), mirror)

    # Open the mouth, so that no triangle joins one lip to the other, and unroll the cheeks and the nose a
    # little, so that what a turned head shows has texels too.
    opening = np.array([expression_of(each)[0] for each in shapes])
    drop = _symmetric(shapes[opening > np.quantile(opening, 0.9)].mean(0), mirror)[:, 1] - shape[:, 1]
    drop -= drop[Part.MOUTH_LEFT.indices]
    flat = shape[:, :2] * (1 + 0.35 * (shape[:, 2:] - shape[:, 2].min()) ** 2)
    flat[:, 1] += np.where(shape[:, 1] > shape[Part.UPPER_LIP_INNER.indices, 1], drop.clip(0), 0)
    lips = Part.LIPS_INNER.indices
    flat[lips] += 0.12 * (flat[np.roll(lips[::-1], 1)] - flat[lips])
    flat -= [0, (flat[:, 1].min() + flat[:, 1].max()) / 2]
    layout = 0.5 + 0.48 * flat / np.abs(flat).max(0)
    triangles = Delaunay(layout).simplices
    edges = {frozenset(pair) for a, b, c in triangles for pair in ((a, b), (b, c), (c, a))}
    for ring in OPENINGS:
        if not {frozenset(pair) for pair in zip(ring.value, np.roll(ring.value, 1), strict=True)} <= edges:
            raise ValueError(f"The triangles cut across {ring.name}: the donors are too few or too alike.")
    return Template(shape.astype(np.float32), layout.astype(np.float32), triangles.astype(np.int16))


def fit_shapes(donors: list[Donor], template: Template) -> dict[str, Array]:
    """The shape fields of ``Appearance``."""
    donors = [donor for donor in donors if is_frontal(donor, 45)]
    frontal = np.array([template.frontal(donor.landmarks.points) for donor in donors])
    shapes = _symmetric(frontal, _mirror_of(template.shape)).reshape(len(donors), -1)
    postures = np.array([[*posture_of(f, donor.landmarks), 1] for f, donor in zip(frontal, donors, strict=True)])
    effects = np.linalg.lstsq(postures, shapes)[0]
    identities = shapes - postures @ effects
    modes = signed(np.linalg.svd(identities, full_matrices=False)[2][:_MODES])
    amounts = identities @ modes.T
    groups = np.array([group_index(donor.age_group, donor.gender) for donor in donors])
    means = np.array([amounts[groups == group].mean(0) for group in range(groups.max() + 1)])

    moves = modes.reshape(_MODES, -1, 3).copy()
    for ring in OPENINGS:  # point i of a ring faces point -i
        moves[:, ring.indices] = (moves[:, ring.indices] + moves[:, np.roll(ring.indices[::-1], 1)]) / 2
    to_outline = cdist(template.layout, Landmarks(template.layout)[Part.OUTLINE]).min(1)
    moves *= smoothstep(to_outline / 0.14)[:, None]
    fields = {
        "shape_means": means,
        "shape_spreads": (amounts - means[groups]).std(0),
        "shape_modes": modes,
        "shape_moves": moves.reshape(_MODES, -1),
        "posture_effects": effects @ modes.T,
    }
    return {name: values.astype(np.float32) for name, values in fields.items()}


def signed(modes: Array) -> Array:
    """Singular vectors with their arbitrary signs fixed, so that a fit repeats on another machine."""
    return np.asarray(modes * np.sign(modes[np.arange(len(modes)), np.abs(modes).argmax(1)])[:, None])
