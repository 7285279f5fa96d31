"""From saved responses to the thesis's Table 5.30."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from webui_anon.core.errors import ConfigError
from webui_anon.settings.json_file import read_json
from webui_anon.settings.model import explain

log = logging.getLogger(__name__)

Model = TypeVar("Model", bound=BaseModel)
ROWS = {
    "respondents": "Total respondents",
    "overall_accuracy": "Overall accuracy",
    "original_accuracy": "Original accuracy",
    "anonymized_accuracy": "Anonymized accuracy",
    "difficulty": "Difficulty score",
    "discomfort": "Discomfort score",
}


class _Key(BaseModel):
    format_version: Literal[1]
    versions: dict[str, str]
    edited: list[bool]


class _Response(BaseModel):
    format_version: Literal[1]
    version: str
    respondent: str
    edited: list[bool]
    difficulty: int = Field(ge=1, le=5)
    discomfort: int = Field(ge=1, le=5)


def _read(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate(read_json(path))
    except ValidationError as error:
        raise ConfigError(f"{path} is not as the study saved it:\n{explain(error)}") from None


def score_study(folder: Path, sources: Sequence[Path]) -> dict[str, dict[str, Any]]:
    """By method. Accuracies are fractions; a score is its mean and standard deviation."""
    key, responses = _read(folder / "key.json", _Key), {}
    paths = [path for source in sources for path in (sorted(source.rglob("*.json")) if source.is_dir() else [source])]
    for path in (path for path in paths if path.name != "key.json" and not path.name.startswith("._")):
        response = _read(path, _Response)
        if response.version not in key.versions or len(response.edited) != len(key.edited):
            raise ConfigError(f"{path} answers another study than the one in {folder}.")
        if response.respondent in responses:
            log.warning(f"{path} is a second copy of one person's response, who counts once.")
        responses[response.respondent] = response
    if not responses:
        raise ConfigError(f"There is no saved response in {', '.join(map(str, sources))}.")

    truth, table = np.array(key.edited), {}
    for version, method in key.versions.items():
        own = [response for response in responses.values() if response.version == version]
        column: dict[str, Any] = dict.fromkeys(ROWS) | {"respondents": len(own)}
        if own:
            right = np.array([response.edited for response in own]) == truth
            parts = {"overall": right, "original": right[:, ~truth], "anonymized": right[:, truth]}
            column |= {f"{name}_accuracy": float(part.mean()) for name, part in parts.items()}
            for name in ("difficulty", "discomfort"):
                ratings = [getattr(response, name) for response in own]
                column[name] = {"mean": float(np.mean(ratings)), "std": float(np.std(ratings))}
        table[method] = column
    return table
