"""Each setting's name, type, range, default and help. Flags, ``--set`` and the manifest all come from here."""

import difflib
import os
import re
from collections.abc import Iterable
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, model_validator

from webui_anon.core.errors import ConfigError

DEFAULT_URL = "http://127.0.0.1:7860"
DEFAULT_PAYLOAD = "base.json"
PaperMethod = Literal["svd-did", "svd-sdid", "pdid-o", "pdid-m"]
CpuMethod = Literal["surrogate", "cover", "blur", "pixelate", PaperMethod]
PAPER_METHODS, PROJECTIONS = get_args(PaperMethod), ("pdid-o", "pdid-m")
PAPER, BACK_ENDS, SCALE = "SVD and projection methods", "The thesis's back ends", "Cores and clusters"
THESIS_MODELS = {"detector": "yolo", "landmarks": "spiga"}
_THESIS = {"mask": "plain-hull", "identity_check": False, **THESIS_MODELS}
_THESIS_WEBUI = {
    "payload": "thesis.json",
    "init": "original",
    "video_mode": "every-frame",
    "blending": "server",
    "pose_map": "server",
    "expression_check": False,
}
GENERAL, VIDEO, SERVER, PAYLOAD = "Faces", "Video", "WebUI", "WebUI payload (defaults come from --payload)"


def _setting(default: Any, text: str, group: str = GENERAL, *, metavar: str | None = None, **limits: Any) -> Any:
    return Field(default, description=text, json_schema_extra={"group": group, "metavar": metavar}, **limits)


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence naming the known name that was probably meant, or nothing."""
    close = difflib.get_close_matches(name, list(known), 1, cutoff)
    return f" Did you mean '{close[0]}'?" if close else ""


def explain(error: ValidationError, known: Iterable[str] = ()) -> str:
    """One line per fault, without the value: it may be a password or a whole picture."""
    lines = []
    for fault in error.errors():
        name = ".".join(map(str, fault["loc"]))
        unknown = fault["type"] == "extra_forbidden"
        lines.append(f"Unknown setting '{name}'.{nearest(name, known)}" if unknown else f"{name}: {fault['msg']}.")
    return "\n".join(lines)


class Settings(BaseModel):
    """How to anonymize. A bad value raises ConfigError."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: Literal[CpuMethod, "inpaint"] = _setting(
        "surrogate",
        "What replaces a face. --payload or --url makes it inpaint. All but surrogate, cover and inpaint are weak.",
    )
    mask: Literal["hull", "box", "ellipse", "plain-hull"] = _setting(
        "hull", "The shape that is replaced. plain-hull is the thesis's, and leaves forehead and rim bare."
    )
    no_face: Literal["hold", "copy"] = _setting(
        "hold", "A file with no certain face may hold a missed one: hold it back, or copy it without metadata."
    )
    seed: int | None = _setting(
        None, "Makes a run repeatable, also for whoever guesses it. Not for files that you share."
    )
    rename: bool | None = _setting(
        None, "Give outputs neutral names; the key is OUT.work/names.csv. Only --no-rename puts real ones back."
    )
    edits: Path | None = _setting(
        None, "Edits saved by the review page, or typed. They are added to those in force.", metavar="FILE"
    )
    clear_edits: bool = _setting(False, "Drop all edits in force, covers too, before --edits is read.")
    identity: Literal["per-file", "per-folder"] = _setting(
        "per-file", "per-folder: each subfolder's main subject keeps one face across it, which links those files."
    )
    age_group: Literal["infant", "child", "teen", "adult", "senior"] | None = _setting(
        None, "The age of every surrogate, in place of each face's apparent age."
    )
    identity_check: bool = _setting(True, "Draw again while a result resembles the real face.")
    draws: int = _setting(32, "Surrogates tried per person before the face is covered.", ge=1, le=200)
    models: Path | None = _setting(
        None, "A folder of model files, in place of downloads. Also WEBUI_ANON_MODELS.", metavar="DIR"
    )

    workers: int | None = _setting(
        None, "Processes to spread files over. Default: up to one per core for many files, else 1.", SCALE, ge=1, le=256
    )
    scheduler: str | None = _setting(
        None, "A Dask scheduler whose workers see the same folders. Needs the extra dask.", SCALE, metavar="ADDRESS"
    )

    audio: Literal["drop", "keep"] = _setting("drop", "Voices identify people, so audio is dropped unless kept.", VIDEO)
    crf: int = _setting(17, "Video quality: lower is better and larger, and 0 is lossless.", VIDEO, ge=0, le=51)
    accept_damaged: bool = _setting(False, "Write what can be read of a video that has lost frames.", VIDEO)
    video_mode: Literal["keyframes", "every-frame"] = _setting(
        "keyframes", "The WebUI paints a few frames per person, or, as in the thesis, every face of every frame.", VIDEO
    )
    reference: bool = _setting(False, "With every-frame: hold each identity with a ControlNet reference unit.", VIDEO)

    profile: Literal["thesis"] | None = _setting(
        None, "Repeat the thesis: it UPLOADS REAL FACES and hides identity poorly. Other flags outrank it.", BACK_ENDS
    )
    detector: Literal["default", "yolo", "default+yolo"] = _setting(
        "default", "yolo needs the extra ultralytics.", BACK_ENDS
    )
    landmarks: Literal["mesh", "spiga"] = _setting("mesh", "spiga needs the extra spiga.", BACK_ENDS)
    device: Literal["cpu", "cuda", "mps"] = _setting("cpu", "Where the extras' models run.", BACK_ENDS)

    svd_steps: str = _setting(
        "cz,ca,msf",
        "Which run: zeroing, circular averaging, Sobel filter.",
        PAPER,
        pattern=r"^(cz|ca|msf)(,(cz|ca|msf))*$",
    )
    zeroed: int = _setting(2, "N: how many of the largest singular values become 0.", PAPER, ge=0)
    filter_radius: int = _setting(10, "r: the averaging disc's radius.", PAPER, ge=0, le=200)
    sobel: float = _setting(0.5, "d: the Sobel filter's strength.", PAPER, ge=0)
    alpha: float = _setting(0.5, "The weight of each filter's response.", PAPER, ge=0)
    luminosity: float = _setting(100, "Added to each pixel afterwards, of 255.", PAPER, ge=0, le=255)
    gamma: float = _setting(0.8, "svd-sdid: how much of U's spread is kept.", PAPER, ge=0, le=1)
    radius: Annotated[float, Field(ge=0)] | Literal["svdd"] | None = _setting(
        None, "A number, or svdd. Default: svdd for pdid-o; for pdid-m, 2 at 30x40 px, scaled.", PAPER, metavar="R"
    )
    svdd_c: float = _setting(1, "SVDD's cost of a face left outside the sphere; 1 leaves none.", PAPER, gt=0, le=1)
    mean_face: Path | None = _setting(
        None, "A reference folder, or a saved mean-face.npz, in place of the run's own faces.", PAPER, metavar="PATH"
    )
    aligned_size: int = _setting(96, "The height in pixels at which a face is processed.", PAPER, ge=16, le=512)
    whole_image: bool = _setting(False, "Detect nothing: each picture is one cropped face, as in the paper.", PAPER)

    payload: str | None = _setting(
        None,
        "An img2img JSON file, or a preset: base.json, infant.json, fast.json, thesis.json.",
        SERVER,
        metavar="FILE",
    )
    url: str | list[str] | None = _setting(
        None,
        f"The WebUI's address; repeat it for one per GPU. Else WEBUI_URL, else {DEFAULT_URL}.",
        SERVER,
        metavar="URL",
    )
    url_auth: dict[str, SecretStr] = Field(default_factory=dict)
    """The credentials that were in an address. They go to that server alone, and outrank ``auth``."""
    auth: SecretStr | None = _setting(
        None,
        "The WebUI's --api-auth. Better set WEBUI_AUTH, which other users cannot see.",
        SERVER,
        metavar="USER:PASS",
    )
    ca_bundle: Path | None = _setting(
        None, "Certificates to trust for HTTPS. Also REQUESTS_CA_BUNDLE or SSL_CERT_FILE.", SERVER, metavar="FILE"
    )
    allow_plain_http: bool = _setting(
        False, "Consent to send credentials or real faces to another host unencrypted. Better: an SSH tunnel.", SERVER
    )
    fallback: Literal[CpuMethod, "none"] = _setting(
        "surrogate", "What a face gets without a good WebUI result; none fails its file.", SERVER
    )
    init: Literal["surrogate", "original"] = _setting(
        "surrogate", "What is uploaded. original sends the REAL face, and its results often still match it.", SERVER
    )
    attempts: int = _setting(3, "Requests per result, when a failure is worth retrying.", SERVER, ge=1, le=20)
    blending: Literal["local", "server"] = _setting(
        "local",
        "server: the WebUI's own only-masked crop and blend, which leaves some of the upload at the edge.",
        SERVER,
    )
    pose_map: Literal["local", "server"] = _setting(
        "local", "server: the WebUI's openpose_full reads the pose from the upload.", SERVER
    )
    expression_check: bool = _setting(True, "Ask again when a result's pose, eyes or mouth are wrong.", SERVER)
    candidates: int = _setting(
        1, "Passing results per face, of which the truest expression is kept.", SERVER, ge=1, le=20
    )
    timeout: float = _setting(300, "Seconds to wait for one result from a server that still answers.", SERVER, gt=0)
    model_family: Literal["auto", "sd15", "sdxl"] = _setting(
        "auto", "Picks the OpenPose model. auto goes by the checkpoint's name.", SERVER
    )
    dry_run: bool = _setting(False, "Write the requests to OUT.work/dry-run; send and publish nothing.", SERVER)

    prompt: str | None = _setting(None, "What to paint. {age} and {expression} are filled for each face.", PAYLOAD)
    negative_prompt: str | None = _setting(None, "What to avoid.", PAYLOAD)
    denoise: float | None = _setting(None, "Denoising strength.", PAYLOAD)
    steps: int | None = _setting(None, "Sampling steps.", PAYLOAD)
    cfg: float | None = _setting(None, "CFG scale.", PAYLOAD)
    sampler: str | None = _setting(None, "A sampler, with its schedule if any: 'DPM++ 2M Karras'.", PAYLOAD)
    size: str | None = _setting(
        None, "Pixels to paint at: 512, or 512x768.", PAYLOAD, pattern=r"^\d+([xX]\d+)?$", coerce_numbers_to_str=True
    )
    mask_blur: int | None = _setting(None, "Softness of the result's edge, outwards, in pixels of the photo.", PAYLOAD)
    padding: int | None = _setting(None, "Context around the mask, in pixels of the photo.", PAYLOAD)
    padding_coefficient: float | None = _setting(
        None, "Context as a multiple of the face box's longer side.", PAYLOAD, ge=0, le=4
    )
    controlnet: bool | None = _setting(None, "Hold the pose with ControlNet OpenPose.", PAYLOAD)
    pose_model: str | None = _setting(
        None, "The ControlNet model that gets the pose map, in place of one chosen by name.", PAYLOAD, metavar="NAME"
    )
    checkpoint: str | None = _setting(None, "The checkpoint, by any name that the server lists.", PAYLOAD)
    refiner: str | None = _setting(None, "A second checkpoint that finishes each picture, or none.", PAYLOAD)
    refiner_switch_at: float | None = _setting(None, "The share of the steps before the refiner, below 1.", PAYLOAD)
    payload_keys: dict[str, Any] = Field(default_factory=dict)
    """Any other img2img keys, by dotted path: ``{"override_settings.CLIP_stop_at_last_layers": 2}``."""

    @model_validator(mode="wrap")
    @classmethod
    def _checked(cls, given: Any, build: Any) -> Any:
        try:
            return build(_implied(dict(given)) if isinstance(given, dict) else given)
        except ValidationError as error:
            raise ConfigError(explain(error, cls.model_fields)) from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.padding is not None and self.padding_coefficient is not None:
            raise ConfigError("Give --padding or --padding-coefficient, not both.")
        if self.pose_model and self.controlnet is False:
            raise ConfigError("Give --pose-model or --no-controlnet, not both.")
        if self.workers and self.scheduler:
            raise ConfigError("Give --workers or --scheduler, not both: a cluster brings its own workers.")
        if any(":" not in each.get_secret_value() for each in (self.auth, *self.url_auth.values()) if each):
            raise ConfigError("The WebUI's credentials must be USER:PASSWORD.")
        if self.whole_image and self.method not in PAPER_METHODS:
            raise ConfigError(f"--whole-image needs one of the methods {', '.join(PAPER_METHODS)}.")
        if (self.radius is not None or self.mean_face) and not self.uses(*PROJECTIONS):
            raise ConfigError("--radius and --mean-face are for the methods pdid-o and pdid-m.")
        if self.method != "inpaint":
            for name in WEBUI_ONLY:
                default = type(self).model_fields[name].get_default(call_default_factory=True, validated_data={})
                if getattr(self, name) != default:
                    what = "--set of a payload key" if name == "payload_keys" else "--" + name.replace("_", "-")
                    fix = "leave out --method" if self.payload or self.url else "add --payload base.json"
                    raise ConfigError(f"{what} is for the WebUI, but the method is {self.method}: {fix}.")
        return self

    def uses(self, *methods: str) -> bool:
        """Whether the method, or a fallback that can come into play, is one of these."""
        return self.method in methods or (self.method == "inpaint" and self.fallback in methods)

    @property
    def back_ends(self) -> tuple[str, str, str]:
        return self.detector, self.landmarks, self.device

    @property
    def urls(self) -> list[str]:
        return [self.url or DEFAULT_URL] if not isinstance(self.url, list) else self.url

    def for_a_worker(self) -> Self:
        """A copy with absolute paths, since a worker has another current folder, and without workers of its own."""
        paths = {name: path.absolute() for name, path in self if isinstance(path, Path)}
        payload = {"payload": os.path.abspath(self.payload)} if self.payload and os.path.isfile(self.payload) else {}
        return self.model_copy(update={**paths, **payload, "workers": 1, "scheduler": None})

    def public(self) -> dict[str, Any]:
        """The settings as JSON, without credentials, and without how the work is spread."""
        return self.model_dump(mode="json", exclude={"auth", "url_auth", "workers", "scheduler"})

    def deciding(self) -> dict[str, Any]:
        """The settings that can change a result: ``public``, without addresses, folders and timeouts."""
        places = "url", "timeout", "ca_bundle", "allow_plain_http", "models"
        return {name: value for name, value in self.public().items() if name not in places}


def group_of(name: str) -> str | None:
    extra = Settings.model_fields[name].json_schema_extra
    return str(extra["group"]) if isinstance(extra, dict) else None


def names_in(group: str) -> list[str]:
    return [name for name in Settings.model_fields if group_of(name) == group]


WEBUI_ONLY = (
    *("payload", "url", "dry_run", "candidates", "init", "video_mode", "reference", "blending", "pose_map"),
    *("payload_keys", *names_in(PAYLOAD)),
)
"""Settings that a CPU method would silently ignore, and so refuses."""


def split_url(url: str) -> tuple[str, str | None]:
    """The address without credentials or a last slash, and the credentials that were in it."""
    url = url.strip()
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in parts.path + parts.query + parts.fragment:
        raise ConfigError(
            f"The WebUI's address must look like {DEFAULT_URL} or https://host/prefix. Put credentials in WEBUI_AUTH."
        )
    credentials, _, host = parts.netloc.rpartition("@")
    path = parts.path.rstrip("/").removesuffix("/img2img").removesuffix("/sdapi/v1")
    return f"{parts.scheme}://{host}{path}", unquote(credentials) or None


def _listed(text: str) -> list[str]:
    """Split addresses at commas or spaces. A password may hold those, so if there is one, each address needs its
    scheme."""
    return re.split(r"[,\s]+(?=https?://)" if "@" in text else r"[,\s]+", text.strip(", \t\r\n"))


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _implied(given: dict[str, Any]) -> dict[str, Any]:
    if given.get("profile") == "thesis":
        given = _THESIS | (_THESIS_WEBUI if given.get("method", "inpaint") == "inpaint" else {}) | given
    if isinstance(given.get("payload"), Path):
        given["payload"] = str(given["payload"])
    if given.get("payload") is not None or given.get("url") is not None:
        given.setdefault("method", "inpaint")
    if isinstance(given.get("url"), str | list | tuple):
        typed = [given["url"]] if isinstance(given["url"], str) else map(str, given["url"])
        servers = dict(split_url(url) for text in typed for url in _listed(text))
        if not servers:
            raise ConfigError(f"Give at least one address of a WebUI, such as {DEFAULT_URL}.")
        given["url"] = list(servers) if len(servers) > 1 else next(iter(servers))
        given["url_auth"] = given.get("url_auth", {}) | {url: auth for url, auth in servers.items() if auth}
    return given
