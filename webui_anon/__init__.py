"""Replace faces in photos and video while keeping pose, gaze and expression.

>>> from webui_anon import Settings, anonymize
>>> result = anonymize("photos", "out", Settings(seed=1))  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from webui_anon.batch.anonymizer import Anonymizer, anonymize, anonymize_image
    from webui_anon.core.errors import AnonError, ConfigError, MediaError, ModelError, NoFaceError, WebUIError
    from webui_anon.core.faces import Face
    from webui_anon.core.landmarks import Landmarks, Part, Pose
    from webui_anon.core.progress import Progress
    from webui_anon.core.results import Check, FaceResult, FileResult, ImageResult, RunResult
    from webui_anon.evaluate.bench.run import Benchmark, BenchResult, benchmark
    from webui_anon.review.audit import write_report
    from webui_anon.review.export import export
    from webui_anon.review.findings import Finding
    from webui_anon.review.forget import forget
    from webui_anon.review.page import write_review
    from webui_anon.review.verify import verify
    from webui_anon.settings.model import Settings

__all__ = [
    "AnonError",
    "Anonymizer",
    "BenchResult",
    "Benchmark",
    "Check",
    "ConfigError",
    "Face",
    "FaceResult",
    "FileResult",
    "Finding",
    "ImageResult",
    "Landmarks",
    "MediaError",
    "ModelError",
    "NoFaceError",
    "Part",
    "Pose",
    "Progress",
    "RunResult",
    "Settings",
    "WebUIError",
    "anonymize",
    "anonymize_image",
    "benchmark",
    "export",
    "forget",
    "verify",
    "write_report",
    "write_review",
]
_HOMES = (
    *("core.errors", "settings.model", "core.landmarks", "core.progress", "core.results", "batch.anonymizer"),
    *("evaluate.bench.run", "review.export", "review.verify", "review.audit", "review.page", "review.forget"),
)


def __getattr__(name: str) -> Any:
    """Import on first use, lightest first, so that ``--help`` loads no model library."""
    if name in __all__:
        for home in _HOMES:
            if found := getattr(import_module(f"{__name__}.{home}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
