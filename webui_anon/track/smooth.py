"""Take the jitter out of a track without making it lag.

A value is drawn towards the mean of the frames on both sides of it, but never by more than the models'
own noise, so real movement passes whole and on time.
"""

from dataclasses import replace

import cv2
import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import Face
from webui_anon.core.geometry import centre, corners, extent, grown, hull_of, longer_side
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.synthesis.lighting import HIDDEN_MOUTH
from webui_anon.track.gaps import mesh_runs
from webui_anon.track.params import GAPS

# Noise, as shares of the face's size.
_SKIN, _QUICK_PARTS, _BOX = 0.006, 0.002, 0.04
_TREMOR = 0.001
_LIGHT = 0.05  # in log colour
_QUICK = np.concatenate(
    [part.indices for part in (Part.LEFT_EYE, Part.RIGHT_EYE, Part.LEFT_IRIS, Part.RIGHT_IRIS, Part.LIPS_INNER)]
)
_CHUNK, _CONTEXT = 1000, 40  # frames: long tracks go piece by piece, to bound memory


def _mean_nearby(values: Array, sigma_frames: float) -> Array:
    flat = values.reshape(len(values), -1).astype(np.float32)
    return cv2.GaussianBlur(flat, (1, 0), 0, sigmaY=sigma_frames).reshape(values.shape)


def _smoothed_within(values: Array, sigma_frames: float, noise: Array | float) -> Array:
    return np.asarray(values + noise * np.tanh((_mean_nearby(values, sigma_frames) - values) / noise), np.float32)


def _steady_points(meshes: list[Landmarks]) -> Array:
    raw = np.array([mesh.points for mesh in meshes])
    sizes = np.array([mesh.size for mesh in meshes], np.float32)[:, None, None]
    middle = raw.mean(1, keepdims=True)
    shift = _smoothed_within(middle, 1.2, _SKIN * sizes)
    points = _smoothed_within(raw - middle, 1.3, _SKIN * sizes)
    # Lids, pupils and lips ride on the steadied face, and keep their own quick movements.
    quick = raw[:, _QUICK] - middle
    anchor = quick.mean(1, keepdims=True)
    points[:, _QUICK] = _smoothed_within(quick - anchor, 0.8, _QUICK_PARTS * sizes) + points[:, _QUICK].mean(
        1, keepdims=True
    )

    # A hairline hardly moves on its head, so each frame gets about the highest one found nearby.
    crown, hairline = Part.CROWN.indices, Part.HAIRLINE.indices
    rise = raw[:, hairline] - raw[:, crown]
    heights = np.linalg.norm(rise, axis=2, keepdims=True) / sizes
    highest = _mean_nearby(cv2.dilate(heights[..., 0], np.ones((17, 1), np.uint8)), 3)[..., None]
    points[:, hairline] = points[:, crown] + _mean_nearby(rise / heights, 1.3) * np.maximum(highest, heights)
    return _smoothed_within(points + shift, 4, _TREMOR * sizes)  # the last tremor, which shows only on a still face


def _patch_points(faces: list[Face], index: int) -> Array:
    """What the patch of a face without a mesh must hold, wherever smoothing puts its box."""
    face = faces[index]
    faint = face.fate == "face" and face.source != "bridged"
    margin = float(np.interp(face.score, *np.transpose(GAPS.margins))) * longer_side(face.box) * faint
    near = faces[max(index - GAPS.steady_frames, 0) : index + GAPS.steady_frames + 1]
    also = [each.also_covers + centre(face.box) - centre(each.box) for each in near if each.also_covers is not None]
    widening = np.maximum(GAPS.least_width * longer_side(face.box) - extent(face.box), 0) / 2 * faint
    return hull_of(np.vstack([grown(corners(face.box + np.concatenate([-widening, widening])), margin), *also]))


def _steady_run(faces: list[Face]) -> list[Face]:
    noise = _BOX * np.array([longer_side(face.box) for face in faces])[:, None]
    boxes = _smoothed_within(np.array([face.box for face in faces]), 2, noise)
    meshes = [face.landmarks for face in faces if face.landmarks]
    if not meshes:
        return [replace(face, box=boxes[at], also_covers=_patch_points(faces, at)) for at, face in enumerate(faces)]
    lights = _smoothed_within(np.array([face.light for face in faces]), 3, _LIGHT)
    # A surgical mask does not come and go by the frame.
    lights[:, HIDDEN_MOUTH] = _mean_nearby(lights[:, HIDDEN_MOUTH], 3)
    return [
        replace(face, box=box, landmarks=Landmarks(points), light=light, also_covers=hull_of(raw.points))
        for face, box, points, light, raw in zip(faces, boxes, _steady_points(meshes), lights, meshes, strict=True)
    ]


def smoothed(faces: list[Face]) -> list[Face]:
    """``faces`` is a track without gaps. Each face's mask will still hold what was measured in its own frame."""
    steady: list[Face] = []
    for _, run in mesh_runs(faces):
        for start in range(run.start, run.stop, _CHUNK):
            first, stop = max(start - _CONTEXT, run.start), min(start + _CHUNK + _CONTEXT, run.stop)
            steady += _steady_run(faces[first:stop])[start - first :][:_CHUNK]
    return steady
