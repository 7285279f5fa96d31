"""Longer and larger inputs for the speed benchmark. They are made once, into the cache."""

from itertools import cycle, islice

import av
import cv2
import numpy as np
from PIL import Image

from tests import assets
from tests.pictures import picture
from webui_anon.runtime.atomic import atomic_path

FOLDER = assets.CACHE / "footage"
HEADS = {"talking_head_audio": (0, 0, 512), "hand_occlusion": (280, 0, 360), "speech_edit_list": (420, 40, 480)}
"""The square of each clip that holds its speaker: x, y and side."""


def cached(name, write):
    if not (FOLDER / name).exists():
        with atomic_path(FOLDER / name) as scratch:
            write(scratch)
    return FOLDER / name


def _speaker(data, name, px):
    x, y, side = HEADS[name]
    with av.open(data / "video" / f"{name}.mp4") as source:
        frames = (frame.to_ndarray(format="rgb24") for frame in islice(source.decode(video=0), 150))
        squares = [
            cv2.resize(each[y : y + side, x : x + side], (px, px), interpolation=cv2.INTER_AREA) for each in frames
        ]
    return cycle(squares + squares[-2:0:-1])


def room(data, height, people, *, handheld, seconds=12):
    """People who talk and wander before a busy wall, at 25 frames a second, with sensor noise."""
    width, px, random = height * 16 // 9, height * 2 // 5, np.random.default_rng(0)

    def write(path):
        wall = cv2.resize(np.hstack([picture("coffee"), cv2.resize(picture("brick"), (400, 400))]), (width, height))
        speakers = [_speaker(data, name, px) for name in islice(HEADS, people)]
        noise = random.normal(0, 2, (height + 64, width + 64, 1)).round().astype(np.int16)
        with av.open(str(path), "w", "mp4") as container:
            stream = container.add_stream("libx264", 25, {"crf": "20", "preset": "veryfast"})
            stream.width, stream.height = width, height
            for time in np.arange(25 * seconds) / 25:
                frame = wall.copy()
                for index, speaker in enumerate(speakers):
                    x = round(width * (0.08 + 0.3 * index + 0.03 * np.sin(time + index)))
                    y = round(height * (0.3 + 0.1 * np.sin(0.7 * time + 2 * index)))
                    frame[y : y + px, x : x + px] = next(speaker)
                if handheld:
                    view = cv2.getRotationMatrix2D((width / 2, height / 2), 1.5 * np.sin(1.7 * time), 1.15)
                    view[:, 2] += height * 0.03 * np.sin([2.3 * time, 3.1 * time]) + random.normal(0, 0.7, 2)
                    frame = cv2.warpAffine(frame, view, (width, height))
                x, y = random.integers(64, size=2)
                frame = (frame + noise[y : y + height, x : x + width]).clip(0, 255).astype(np.uint8)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            container.mux(stream.encode(None))

    return cached(f"room-{height}-{people}-{'handheld' if handheld else 'fixed'}.mp4", write)


def main_track(path):
    """A copy with just the first video track. Given a phone's file, deface reads its track of two stills."""

    def write(target):
        with av.open(path) as source, av.open(str(target), "w", "mp4") as container:
            stream = container.add_stream_from_template(source.streams.video[0])
            for packet in source.demux(video=0):
                if packet.dts is not None:
                    packet.stream = stream
                    container.mux(packet)

    return cached(path.name, write)


def large_photo(path):
    """A picture at the 12 megapixels of a phone."""
    return cached("large.jpg", lambda target: Image.open(path).resize((4032, 3024)).save(target, "JPEG", quality=92))
