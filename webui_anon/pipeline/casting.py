"""Give each person of a clip a tested role, before any frame is written."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame
from webui_anon.core.faces import Face
from webui_anon.core.geometry import bounds, longer_side
from webui_anon.core.mask import Mask
from webui_anon.methods.inpaint.upload import crop_box
from webui_anon.pipeline.analyze import Analysis
from webui_anon.pipeline.audition import Audition
from webui_anon.pipeline.keyframes import with_views
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.repaint import STILL_RESEMBLES, Repainter, upload_of
from webui_anon.pipeline.roles import Build, Identity, Role, seed_for
from webui_anon.pipeline.samples import Choice, Sample, choose, collect
from webui_anon.pipeline.scene import Kit
from webui_anon.pipeline.screening import screened, widest_passing
from webui_anon.pipeline.subjects import Subject
from webui_anon.pipeline.words import AGE_WORDS, age_words
from webui_anon.runtime.threads import ordered_map
from webui_anon.settings.model import Settings

_TOO_ALIKE = "the folder's face resembles this person here, so they got another"


@dataclass
class Casting:
    settings: Settings
    models: Models
    kit: Kit
    analysis: Analysis
    secret: bytes
    name: str
    subject: Subject | None
    """Who keeps one face across this file's folder, if anyone."""
    repaint: Repainter | None
    """Set for video that goes to the WebUI."""

    @cached_property
    def people(self) -> dict[int, list[Face]]:
        return {} if self.settings.method == "cover" else self.analysis.meshed_by_person()

    @cached_property
    def choices(self) -> dict[int, Choice]:
        return {person: choose(faces, self.analysis) for person, faces in self.people.items()}

    def roles(self, frames: Callable[[], Iterable[Frame]]) -> dict[int, Role]:
        wanted = {person: choice.keyframes + choice.moments for person, choice in self.choices.items()}
        subjects = self.subject.among(self.analysis) if self.subject else set()
        samples = collect(frames(), self.analysis, wanted, self.kit, self._box_for)
        roles = dict(ordered_map(lambda each: (each[0], self._role(*each, each[0] in subjects)), samples))
        partial = {person: role for person, role in roles.items() if role.patched is not None}
        return roles | (screened(partial, frames(), self.analysis, self.models, self.kit) if partial else {})

    def _box_for(self, mask: Mask, face: Face) -> Array:
        """What a recognizer sees of the face, and what an upload would."""
        box = bounds(mask.polygon)
        box += longer_side(box) * 0.3 * np.array([-1, -1, 1, 1])
        if self.repaint:
            box = bounds(np.reshape([box, crop_box(mask, face, self.repaint.inpainter.recipe)], (-1, 2)))
        return box

    def _role(self, person: int, samples: list[Sample], is_subject: bool) -> Role:
        settings, faces = self.settings, self.people[person]
        redraws = self.analysis.redraws.get(person)
        seed = seed_for(self.secret, self.name, person, *([redraws] if redraws else []))
        role = Role(Identity.like(faces, self.analysis.embeddings[person], seed, settings.age_group), None)
        audition = Audition(self.models, samples)
        if settings.method not in ("surrogate", "inpaint"):  # weak by design: recorded, never replaced
            return replace(role, check=audition.test(settings.method, role))

        own, build, keyframes = role.identity, Build.of(faces), samples[: len(self.choices[person].keyframes)]
        role = self._surrogate(own, build, audition, self.subject if is_subject and not redraws else None)
        if (
            not role.look
            and len(samples) > 1
            and (widest := widest_passing(audition, own, build, faces, settings.draws))
        ):
            samples = list(compress(samples, widest[1]))
            keyframes, audition = list(compress(keyframes, widest[1])) or samples[:1], Audition(self.models, samples)
            check = audition.test("surrogate", widest[0])
            role = replace(widest[0], check=check and replace(check, attempts=settings.draws), note=role.note)
        if role.look and role.check:
            role = audition.trimmed(role)
        if settings.method == "surrogate" or not role.look:
            return role
        fallback = settings.fallback
        same = fallback in ("surrogate", "none")
        seen = [(original.mesh, original.embedding) for original in audition.originals]
        age = AGE_WORDS[settings.age_group] if settings.age_group else age_words(seen)
        role = replace(role, fallback_check=role.check if same else audition.test(fallback, role), age_words=age)
        if not self.repaint or not samples:
            return role
        if settings.video_mode == "every-frame":
            scene, face = samples[0].scene, samples[0].face
            canvas = scene.painted_alone(face, "surrogate", role)
            return replace(role, portrait=upload_of(scene, canvas, face, role, self.repaint.inpainter.recipe).image)

        role = with_views(role, keyframes, self.repaint)
        check = audition.test("surrogate", role) if role.views else None
        if check and settings.identity_check and not check.passed:
            return replace(role, views=(), failure=STILL_RESEMBLES)
        return replace(role, check=check and replace(check, attempts=role.requests))

    def _surrogate(self, own: Identity, build: Build, audition: Audition, subject: Subject | None) -> Role:
        untested = not self.settings.identity_check or not audition.samples
        if subject or untested:
            identity = subject.identity if subject else own
            role = Role(identity, identity.look(build))
            role = replace(role, check=audition.test("surrogate", role))
            if untested or (role.check and role.check.passed):
                return role
        role = audition.first_passing(own, [build] * len(audition.samples), self.settings.draws)
        return replace(role, note=_TOO_ALIKE if subject else None)
