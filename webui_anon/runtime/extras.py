"""Optional back ends: importing them, and the device that they run on."""

import importlib
import os
from pathlib import Path
from types import ModuleType

from webui_anon.core.errors import ConfigError, ModelError


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        hint = " (on a server, OpenCV's desktop build needs the package libgl1)" if "libGL" in str(error) else ""
        raise ConfigError(
            f"This needs the extra '{extra}': {error}{hint}. In the checkout, run: pip install '.[{extra}]'"
        ) from error


def torch_for(device: str, extra: str) -> ModuleType:
    """Import torch, and check that it has the device."""
    torch = require("torch", extra)
    if not {"cpu": lambda: True, "cuda": torch.cuda.is_available, "mps": torch.backends.mps.is_available}[device]():
        raise ConfigError(f"torch finds no {device} device here. Use --device cpu.")
    torch.set_num_threads(os.cpu_count() or 1)  # the adapters run one call at a time, so each may use every core
    return torch


def supplied(path: Path, what: str, address: str) -> Path:
    """Raise unless the user has put the file there. A pickle without a published checksum is never downloaded for
    them."""
    if not path.is_file():
        raise ModelError(f"{path} is missing. Download {what} from {address} and put it there.")
    return path
