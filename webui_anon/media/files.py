"""Which files are pictures or video, and opening one by what it holds rather than by its name."""

import os
from contextlib import suppress
from pathlib import Path

import PIL.Image

from webui_anon.core.clip import Clip
from webui_anon.core.errors import MediaError
from webui_anon.media.image import FORMATS, RAW_FILE, ImageClip, NotAnImageError

IMAGE_SUFFIXES = frozenset(
    """.jpg .jpeg .jpe .jfif .mpo .png .apng .webp .tif .tiff .bmp .gif .heic .heif .hif .avif
    .ppm .pgm .pbm .pnm""".split()
)
VIDEO_SUFFIXES = frozenset(
    """.mp4 .m4v .mov .qt .3gp .3g2 .mkv .webm .avi .divx .mts .m2ts .m2t .ts .tod .wmv .asf .mpg .mpeg .mpe .vob .mod
    .m1v .m2v .dv .dif .flv .f4v .mxf .ogv .rm .rmvb .nut .wtv .ivf .y4m .h264 .264 .h265 .hevc""".split()
)
_REFUSED = {
    RAW_FILE: """.dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .srf .orf .rw2 .raf .pef .srw .x3f .3fr .iiq .erf .kdc .dcr
    .mrw .rwl .mef .mos .gpr .raw""",
    "a kind of picture that webui-anon cannot read. Export it as PNG, TIFF or JPEG": """.psd .psb .xcf .jxl .jp2 .j2k
    .jpx .jxr .exr .hdr .dpx .tga .pcx .qoi .dcm .svg .pct .pict .heics .avifs""",
    "a kind of video that webui-anon cannot read. Export it as MP4, MOV or MKV": """.braw .r3d .crm .ari .cine .seq .mlv
    .insv .swf .dav .mjpg .mjpeg .mj2 .amv .bik""",
}
_REFUSED_BECAUSE = {suffix: reason for reason, suffixes in _REFUSED.items() for suffix in suffixes.split()}
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | _REFUSED_BECAUSE.keys()


def is_media(path: Path) -> bool:
    """By its name or, as for a picture that has lost its extension, by its content."""
    if path.suffix.lower() in MEDIA_SUFFIXES:
        return True
    if not os.path.isfile(path):
        return False
    # Notes that begin with "P1" would pass for PPM.
    with suppress(OSError, ValueError), PIL.Image.open(path, formats=[each for each in FORMATS if each != "PPM"]):
        return True
    from webui_anon.media.container import opened, real_streams

    with suppress(MediaError, OSError), opened(path) as container:
        return any(stream.width for stream in real_streams(container))
    return False


def open_clip(
    path: Path, *, keep_audio: bool = False, crf: int = 18, accept_damaged: bool = False, backdrop: int | None = None
) -> Clip:
    """With ``backdrop``, a transparent picture is laid on that grey level, and becomes opaque."""
    if reason := _REFUSED_BECAUSE.get(path.suffix.lower()):
        raise MediaError(reason)
    if path.stat().st_size == 0:
        raise MediaError("the file is empty")
    try:
        return ImageClip(path, backdrop)
    except NotAnImageError:
        from webui_anon.media.video import VideoClip  # photos need not wait for FFmpeg to load

        return VideoClip(path, keep_audio=keep_audio, crf=crf, accept_damaged=accept_damaged)
