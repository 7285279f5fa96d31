"""Give a detected face its landmarks (mesh, irises and hairline), and measure how it is lit."""

from dataclasses import dataclass, replace

import numpy as np

from webui_anon.core.arrays import Image
from webui_anon.core.faces import Face
from webui_anon.core.landmarks import Landmarks
from webui_anon.landmarks.facemesh import FaceMesh, completed
from webui_anon.landmarks.hairline import carried_hairline, hairline
from webui_anon.landmarks.spiga import Spiga
from webui_anon.runtime.threads import together
from webui_anon.synthesis.render import shipped_renderer

_HAIRLINE_EVERY = 3  # frames; in between, it moves with the mesh


@dataclass(frozen=True)
class LandmarkFitter:
    mesh: FaceMesh
    spiga: Spiga | None = None
    measures_light: bool = True
    """Only rendering needs the light."""

    def __call__(
        self, image: Image, face: Face, previous: Landmarks | None = None, *, undetected: bool = False
    ) -> Face:
        """The face with its landmarks and light, or with neither if no mesh fits. ``previous`` is last frame's mesh.

        ``undetected`` says that no detector saw the face in this frame, so the mesh network must be certain of it.
        """
        follows = undetected and previous
        skin = self.mesh.skin_after(image, follows) if follows else self.mesh.skin_in(image, face, previous)
        if skin is None:
            return replace(face, landmarks=None, light=None)
        if follows:
            face = replace(face, box=face.box + np.tile((skin.skin - follows.skin).mean(0)[:2], 2))
        carried = carried_hairline(previous, skin) if previous and face.frame % _HAIRLINE_EVERY else None
        # A track's frames depend on each other, so only the work within a frame can use a second core.
        (above, light), with_eyes = together(
            lambda: (
                hairline(image, skin) if carried is None else carried,
                shipped_renderer().lighting.measure(image, skin) if self.measures_light else None,
            ),
            lambda: self.mesh.eyes(image, skin),
        )
        mesh = completed(with_eyes, above)
        if self.spiga:
            mesh = mesh.with_named(self.spiga(image, mesh))
        return replace(face, landmarks=mesh, light=light, roll_rad=mesh.roll_rad)
