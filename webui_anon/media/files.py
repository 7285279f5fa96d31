"""Which files are media, and opening one by what it holds rather than by its name."""

from pathlib import Path

from webui_anon.core.clip import Clip
from webui_anon.core.errors import MediaError
from webui_anon.media.image import ImageClip, NotAnImageError

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .tif .tiff .bmp .gif .heic .heif .hif .avif .ppm .pgm".split()
)
VIDEO_SUFFIXES = frozenset(".mp4 .m4v .mov .3gp .mkv .webm .avi .mts .m2ts .ts".split())
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


def open_clip(path: Path, *, keep_audio: bool = False, crf: int = 18) -> Clip:
    if path.stat().st_size == 0:
        raise MediaError("the file is empty")
    try:
        return ImageClip(path)
    except NotAnImageError:
        from webui_anon.media.video import VideoClip  # photos need not wait for FFmpeg to load

        return VideoClip(path, keep_audio=keep_audio, crf=crf)
