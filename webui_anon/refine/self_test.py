"""Try a server on a synthetic face: what it paints, how fast, and whether ControlNet has any effect.

No reply proves that ControlNet ran. Only two requests that differ in nothing else do.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from webui_anon.analysis.models import Models
from webui_anon.core.arrays import Image
from webui_anon.core.errors import WebUIError
from webui_anon.mask.shapes import mask_of
from webui_anon.methods.inpaint.checks import checked_result
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.methods.inpaint.prompt import Description
from webui_anon.methods.inpaint.servers import Server
from webui_anon.methods.inpaint.upload import Upload
from webui_anon.refine.result_check import ResultCheck
from webui_anon.refine.words import AGE_WORDS
from webui_anon.settings.model import Settings
from webui_anon.synthesis.portrait import synthetic_portrait

_QUICK_STEPS = 8
_BEYOND_CHANCE = 2  # times what two equal requests differ by, as they do on a GPU


class Verdict(NamedTuple):
    good: bool | None
    """None for a remark."""
    text: str


@dataclass
class SelfTest:
    settings: Settings
    models: Models
    server: Server
    result: Image | None = None
    """What the server painted for the request that a run would send, once ``verdicts`` has ended."""

    def __post_init__(self) -> None:
        self._recipe = self.server.plan.recipe
        picture, self._face = synthetic_portrait()
        assert self._face.landmarks
        mask = mask_of(self._face, self.settings.mask, picture.shape)
        upload = Upload.cut(picture, mask, self._face, self._face.landmarks, self._recipe)
        self.upload = replace(upload, reference=upload.image, description=Description(AGE_WORDS["adult"]))

    def verdicts(self) -> Iterator[Verdict]:
        """The short requests come first, so that loading the checkpoint is not counted as a face's time."""
        for stage in (self._controlnet, self._face_as_in_a_run):
            try:
                yield from stage()
            except WebUIError as error:
                yield Verdict(False, f"A request failed: {error}.")

    def _painted(self, recipe: Recipe, attempt: int = 0) -> Image:
        answer = self.server.client.img2img(self.upload.request(recipe, 0, attempt), self.server.up)
        return checked_result(*answer, self.upload, replace(self.server.plan, recipe=recipe))

    def _controlnet(self) -> Iterator[Verdict]:
        fields = self._recipe.fields | {"steps": min(self._recipe.fields.get("steps", _QUICK_STEPS), _QUICK_STEPS)}
        base = replace(self._recipe, fields={key: each for key, each in fields.items() if "refiner_" not in key})
        controlled = self._painted(base)
        if not base.units:
            yield Verdict(None, "This payload has no ControlNet, so nothing holds the pose.")
            return
        chance = cv2.norm(controlled, self._painted(base), cv2.NORM_L1)

        def changes(recipe: Recipe, with_it: Image) -> bool:
            return cv2.norm(with_it, self._painted(_uncontrolled(recipe)), cv2.NORM_L1) > _BEYOND_CHANCE * chance

        if not changes(base, controlled):
            advice = "Its model probably failed to load: see the server's console, or try another with --pose-model."
            yield Verdict(False, f"ControlNet has no effect: the result is the same without it. {advice}")
            return
        yield Verdict(True, "ControlNet changes the result.")
        if "refiner_checkpoint" in fields:
            refined = self._refined_at_once(replace(base, fields=fields))
            if changes(refined, self._painted(refined)):
                yield Verdict(True, "ControlNet changes the result with the refiner too.")
            else:
                advice = "To hold the pose throughout, use --refiner none."
                yield Verdict(False, f"ControlNet has no effect once the refiner takes over. {advice}")

    def _refined_at_once(self, recipe: Recipe) -> Recipe:
        """So that any effect of ControlNet is one on the refiner. Where the first step cannot be the refiner's,
        ControlNet is kept out of it."""
        switch = self.server.plan.earliest_switch
        units = tuple(unit.model_copy(update={"guidance_start": 0.5 if switch else 0}) for unit in recipe.units)
        return replace(recipe, fields=recipe.fields | {"refiner_switch_at": switch}, units=units)

    def _face_as_in_a_run(self) -> Iterator[Verdict]:
        check = ResultCheck(self.models, self._face, self.upload, compares_expression=self.settings.expression_check)
        for attempt in range(self.settings.attempts):
            start = time.perf_counter()
            self.result = self._painted(self._recipe, attempt)
            seconds = time.perf_counter() - start
            if not (fault := check.fault(self.result)):
                yield Verdict(True, f"Result {attempt + 1} is a face, and nothing in it contradicts the upload.")
                break
        else:
            yield Verdict(
                False, f"In {self.settings.attempts} tries, {fault}. A run would give this face the fallback."
            )
        yield Verdict(None, f"{seconds:.1f} seconds per face, without retries.")


def _uncontrolled(recipe: Recipe) -> Recipe:
    """Without its pose units or, if it has none, without any."""
    has_pose = any(unit.is_pose for unit in recipe.units)
    return replace(recipe, units=tuple(unit for unit in recipe.units if has_pose and not unit.is_pose))


def contact_sheet(tests: list[SelfTest]) -> Image:
    """A row for each server: the upload, the pose map and the result."""
    rows = []
    for test in tests:
        upload = test.upload
        result = np.zeros_like(upload.image) if test.result is None else test.result
        titles = f"Upload to {test.server.client.url}", "Pose map", "No result" if test.result is None else "Result"
        rows.append(np.hstack(list(map(_titled, (upload.image, upload.pose, result), titles))))
    return np.vstack(rows)


def _titled(picture: Image, title: str) -> Image:
    panel = cv2.copyMakeBorder(picture, 32, 0, 0, 4, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    return np.asarray(cv2.putText(panel, title, (6, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 1, cv2.LINE_AA))
