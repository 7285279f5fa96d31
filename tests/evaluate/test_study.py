"""The user study from its pages, answered in Chromium, to its table."""

import json
import re
import shutil

import numpy as np
import pytest

from tests.browser import page_at
from tests.pictures import save


@pytest.fixture
def study(job):
    """Originals are dark and outputs bright, so that a test can see what a participant must guess."""
    for index in range(12):
        job.add(f"child{index}.png", np.full((40, 60, 3), index, np.uint8))
        for method, level in (("diffusion", 200), ("rival", 230)):
            save(job.root / method / f"child{index}.jpg", np.full((80, 120, 3), level + index, np.uint8))
    assert job.cli("study", "make", job.input, "diffusion", "rival", "-o", "study", "--seed", 1) == 0
    key = json.loads((job.root / "study" / "key.json").read_text())
    return key, {
        method: job.root / "study" / "pages" / f"study-{version}.html" for version, method in key["versions"].items()
    }


def test_pages_give_nothing_away(job, study):
    sources = [re.sub(r'base64,[^"]+|"\w{8}", respondent', "", page.read_text()) for page in study[1].values()]
    assert sources[0] == sources[1]
    assert not re.search(
        r"child\d|diffusion|rival|true, |false, ", sources[0] + " ".join(path.name for path in study[1].values())
    )
    assert sum(study[0]["edited"]) == 5
    assert job.cli("study", "make", job.input, "diffusion", "-o", "study") == 2  # the key is never overwritten


def test_responses_saved_in_chromium_become_table_5_30(job, study):
    key, pages = study
    brightness = """image => { const c = document.createElement("canvas").getContext("2d"); c.drawImage(image, 0, 0);
        return [image.naturalWidth, c.getImageData(0, 0, 1, 1).data[0]] }"""
    for says, difficulty in ((None, 1), ("yes", 4)):
        with page_at(pages["diffusion"]) as page:
            page.get_by_role("button").click()
            assert not page.get_by_text("Thank you").is_visible()
            seen = [image.evaluate(brightness) for image in page.locator("img").all()]
            assert [(width, level > 100) for width, level in seen] == [(60, edited) for edited in key["edited"]]
            for number, (_, level) in enumerate(seen, 1):
                page.check(f"[name=picture{number}][value={says or ('yes' if level > 100 else 'no')}]")
            page.check(f"[name=difficulty][value='{difficulty}']")
            page.check("[name=discomfort][value='3']")
            with page.expect_download() as saved:
                page.get_by_role("button").click()
            saved.value.save_as(job.root / "responses" / saved.value.suggested_filename)
    assert job.cli("study", "score", "study", "responses", "--json") == 0
    assert json.loads(job.text)["diffusion"] == {
        "respondents": 2,
        "overall_accuracy": 0.75,
        "original_accuracy": 0.5,
        "anonymized_accuracy": 1,
        "difficulty": {"mean": 2.5, "std": 1.5},
        "discomfort": {"mean": 3, "std": 0},
    }
    shutil.copy(next((job.root / "responses").iterdir()), job.root / "responses" / "copy (1).json")
    assert job.cli("study", "score", "study", "responses") == 0
    assert all(text in job.text for text in ("75.00%", "2.50 ± 1.50", "counts once", "no responses"))
    (job.root / "responses" / "other.json").write_text('{"format_version": 1}')
    assert job.cli("study", "score", "study", "responses") == 2
    assert "other.json" in job.text
