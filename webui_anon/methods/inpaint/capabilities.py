"""What one server is and has. Forks answer on the same routes, and tell themselves apart by their options."""

from dataclasses import dataclass
from typing import Any, Literal

from webui_anon.core.errors import ConfigError
from webui_anon.methods.inpaint.client import Client

ControlNet = Literal["extension", "built in", "failed to load", "absent"]


@dataclass(frozen=True)
class Capabilities:
    options: dict[str, Any]
    """The server's own. Those of extensions are not listed, though a request can override them."""
    controlnet: ControlNet
    control_models: list[str]

    @classmethod
    def of(cls, client: Client) -> "Capabilities":
        options = client.call("/sdapi/v1/options")
        if client.optional("/sdapi/v1/version") is not None:
            raise ConfigError(f"{client.url} is SD.Next, whose inpainting differs. Use AUTOMATIC1111 or Forge.")
        listed = client.optional("/controlnet/model_list")
        if listed is None:
            return cls(options, "absent", [])
        # The routes answer even when the script that does the work could not be imported.
        scripts = client.optional("/sdapi/v1/scripts")
        if scripts and "controlnet" not in map(str.lower, scripts["img2img"]):
            return cls(options, "failed to load", [])
        models = [model for model in listed["model_list"] if model != "None"]
        return cls(options, "built in" if client.optional("/controlnet/version") is None else "extension", models)

    @property
    def is_neo(self) -> bool:
        return "refiner_use_steps" in self.options

    @property
    def is_reforge(self) -> bool:
        return "ays_custom_sigmas" in self.options
