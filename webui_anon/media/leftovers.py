"""What a written file holds besides its pictures. Whatever is not on an allow-list counts."""

from pathlib import Path

import PIL.Image

from webui_anon.media.container import opened
from webui_anon.media.icc import without_text
from webui_anon.media.image import FORMATS

_HOW_TO_DECODE = frozenset(
    """icc_profile dpi aspect resolution jfif jfif_version jfif_unit jfif_density adobe adobe_transform progressive
    progression compression transparency background duration timestamp loop version extension disposal blend bbox
    default_image interlace gamma srgb chromaticity bit_depth chroma primary nclx_profile original_orientation
    icc_profile_type thumbnails heif content_light_level mastering_display_colour_volume ambient_viewing_environment
    pixel_aspect_ratio tiling""".split()
)
_TIFF_LAYOUT = frozenset(
    (*range(254, 260), 262, 266, 273, 274, 277, 278, 279, 282, 283, 284, 296, 317, 320, 338, 339, 34675)
)
_ENDINGS = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_CONTAINER_KEYS = frozenset(
    "major_brand minor_version compatible_brands encoder software handler_name vendor_id language duration".split()
)
_WRITTEN_BY_MUXER = {
    "asf": ("aspectratiox", "aspectratioy", "wm/encodingsettings"),
    "mxf": """application_platform company_name file_package_umid generation_uid material_package_umid uid timecode
    operational_pattern_ul product_name product_uid product_version product_version_num toolkit_version_num""".split(),
}


def leftovers(path: Path, *, audio_kept: bool) -> list[str]:
    try:
        with PIL.Image.open(path, formats=FORMATS) as picture:
            return _in_picture(picture, path)
    except PIL.UnidentifiedImageError:
        return _in_video(path, audio_kept)


def _in_picture(picture: PIL.Image.Image, path: Path) -> list[str]:
    picture.load()  # a PNG's text may follow its pixels
    found = [str(key) for key, value in picture.info.items() if value and key not in _HOW_TO_DECODE]
    found += [f"EXIF tag {tag}" for tag in picture.getexif() if tag not in _TIFF_LAYOUT]
    if (profile := picture.info.get("icc_profile")) and without_text(profile) != profile:
        found.append("text in its colour profile")
    if picture.format == "MPO":
        found.append("a second view")
    if ending := _ENDINGS.get(str(picture.format)):
        content = path.read_bytes()
        start = (
            max(content.find(b"\xff\xda"), 0) if picture.format == "JPEG" and "icc_profile" not in picture.info else 0
        )
        if not content.endswith(ending) or (start and content.find(ending, start) != len(content) - len(ending)):
            found.append("trailing bytes")
    return found


def _in_video(path: Path, audio_kept: bool) -> list[str]:
    with opened(path) as container:
        keys = {key.lower() for each in (container, *container.streams) for key in each.metadata}
        keys.difference_update(_WRITTEN_BY_MUXER.get(container.format.name, ()))
        others = [each.type for each in container.streams if each.index != container.streams.video[0].index]
    extra = [f"another stream ({kind})" for kind in others if not (kind == "audio" and audio_kept)]
    return sorted(keys - _CONTAINER_KEYS) + extra
