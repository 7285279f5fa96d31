"""Whole processes, timed in turn beside deface and beside plain transcoding. Each figure is the median of its rounds.

python -m tests.benchmarks.speed DATA DEFACE [ROUNDS [PART...]]

A PART is photos, lab, clips, rooms, methods, commands or servers.
"""

import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import get_args

import av

from tests.benchmarks import footage, servers
from tests.benchmarks.timing import OURS, timed
from tests.fakes.webui import FakeWebUI
from webui_anon.settings.model import CpuMethod

TRANSCODE = """import sys, pathlib
from webui_anon.core.clip import Edit
from webui_anon.media.files import open_clip
clip = open_clip(pathlib.Path(sys.argv[1]))
clip.write(pathlib.Path(sys.argv[2]), map(Edit, clip.frames()))"""
API_FOLDER = "import sys, webui_anon; webui_anon.anonymize(*sys.argv[1:])"
API_ARRAYS = """import sys, pathlib, numpy, PIL.Image, webui_anon
anonymizer = webui_anon.Anonymizer()
for path in pathlib.Path(sys.argv[1]).glob("*/*.jpg"):
    anonymizer.image(numpy.asarray(PIL.Image.open(path)))"""


@contextmanager
def copied(files):
    """An input folder, with the files in folders named as their own; the files there; and a place for the output."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / "in"
        for each in files:
            (source / each.parent.name).mkdir(parents=True, exist_ok=True)
        yield (
            source,
            [shutil.copyfile(each, source / each.parent.name / each.name) for each in files],
            source.with_name("out"),
        )


def table(*columns):
    print(f"\n| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")


def fit_landmarks(clip):
    with av.open(clip) as container:
        stream = container.streams.video[0]
        return f"`{clip.stem}`, {stream.width} x {stream.height}, {sum(1 for _ in container.decode(stream))} frames"


class Speed:
    def __init__(self, data, deface, rounds):
        self.data, self.deface, self.rounds = Path(data), deface, int(rounds)
        self.portraits = sorted((self.data / "lfw").rglob("*.jpg"))[:200]

    def medians(self, one_round, *arguments):
        return list(map(median, zip(*(one_round(*arguments) for _ in range(self.rounds)), strict=True)))

    def beside_deface(self, jobs):
        def one_round(files):
            with copied(files) as (source, copies, output):
                ours = timed(*OURS, "run", source, "-o", output, "--seed", 1)
                transcode = sys.executable, "-c", TRANSCODE, copies[0], output.with_name("plain")
                plain = timed(*transcode)[0] if files[0].suffix != ".jpg" else 0
                return *ours, *timed(self.deface, *copies), plain

        table("Job", "Seconds", "deface", "Times as fast", "Transcoding alone", "Peak (MB)", "deface")
        for name, files in jobs.items():
            ours, peak, peer, peer_peak, plain = self.medians(one_round, files)
            alone = f"{plain:.1f}" if plain else ""
            cells = f"{ours:.1f} | {peer:.1f} | {peer / ours:.1f} | {alone} | {peak:.0f} | {peer_peak:.0f}"
            print(f"| {name} | {cells} |", flush=True)

    def photos(self):
        wider, wflw = (sorted((self.data / name).rglob("*.jpg"))[::3] for name in ("wider", "landmarks/wflw"))
        jobs = {"One portrait": self.portraits[:1], "One photo of 12 megapixels": [footage.large_photo(wflw[0])]}
        folders = {"LFW portraits": self.portraits, "WIDER photos": wider, "WFLW photos": wflw}
        self.beside_deface(jobs | {f"{len(files)} {name}": files for name, files in folders.items()})

    def lab(self):
        """One clip of each family, and the other real recordings that show a face."""
        names = "family_a/toy", "family_b/toy", "family_c/hat", "other/sleep_crib", "other/adults_hug"
        paths = {name: self.data / "lab" / "clips" / f"{name}.mp4" for name in names}
        self.beside_deface({fit_landmarks(path).replace(path.stem, name): [path] for name, path in paths.items()})

    def clips(self):
        paths = sorted((self.data / "video").glob("*.m??"))
        paths = [footage.main_track(path) if path.stem.startswith("phone") else path for path in paths]
        self.beside_deface({fit_landmarks(path): [path] for path in paths})

    def rooms(self):
        kinds = (720, 1, False), (720, 3, True), (1080, 1, False), (1080, 3, True)
        paths = [footage.room(self.data, height, people, handheld=moves) for height, people, moves in kinds]
        self.beside_deface({fit_landmarks(path): [path] for path in paths})

    def methods(self):
        def one_round(files, flags):
            with copied(files) as (source, _, output):
                return timed(*OURS, "run", source, "-o", output, "--seed", 1, *flags)

        inputs = self.portraits[::4], [self.data / "video" / "speech_edit_list.mp4"]
        server = FakeWebUI()
        table("Method", f"{len(inputs[0])} portraits (s)", "Peak (MB)", "`speech_edit_list` (s)", "Peak (MB)")
        for method in (*get_args(CpuMethod), "inpaint"):
            flags = ["--url", server.url] if method == "inpaint" else ["--method", method]
            cells = ("{:.1f} | {:.0f}".format(*self.medians(one_round, files, flags)) for files in inputs)
            print(f"| `{method}` | {' | '.join(cells)} |", flush=True)
        server.close()

    def commands(self):
        def commands_for(source, output):
            run = [*OURS, "run", source, "--seed", 1, "-o"]
            return {
                "`run`": [*run, output],
                "`run`, with nothing left to do": [*run, output],
                "`run --workers 1`": [*run, output.with_name("one"), "--workers", 1],
                "`bench`": [*OURS, "bench", source, output, "-o", output.with_name("bench")],
                "`sweep` of two methods": [*OURS, "sweep", source, "--vary=method=surrogate,blur", "-o", f"{output}2"],
                "`verify`": [*OURS, "verify", output],
                "`review`": [*OURS, "review", output, "--no-open"],
                "`anonymize()`": [sys.executable, "-c", API_FOLDER, source, output.with_name("api")],
                "`Anonymizer.image()` on each": [sys.executable, "-c", API_ARRAYS, source],
            }

        def one_round(files):
            with copied(files) as (source, _, output):
                return [figure for command in commands_for(source, output).values() for figure in timed(*command)]

        inputs = self.portraits[:1], self.portraits, [footage.room(self.data, 720, 1, handheld=False)]
        columns = [self.medians(one_round, files) for files in inputs]
        table("Seconds (peak MB)", "One portrait", f"{len(self.portraits)} portraits", f"`{inputs[2][0].stem}`")
        for row, name in enumerate(commands_for(Path("in"), Path("out"))):
            cells = ["{:.1f} ({:.0f})".format(*column[2 * row : 2 * row + 2]) for column in columns]
            print(f"| {name} | {' | '.join([*cells[:2], ''] if 'image' in name else cells)} |")

    def servers(self):
        print()
        servers.main(self.data)


def main(data, deface, rounds="1", *parts):
    speed = Speed(data, deface, rounds)
    for part in parts or ("photos", "lab", "clips", "rooms", "methods", "commands", "servers"):
        getattr(speed, part)()


if __name__ == "__main__":
    main(*sys.argv[1:])
