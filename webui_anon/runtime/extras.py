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
    """torch, once it is known to have the device. On the CPU, threads are ours to spend."""
    torch = require("torch", extra)
    if not {"cpu": lambda: True, "cuda": torch.cuda.is_available, "mps": torch.backends.mps.is_available}[device]():
        raise ConfigError(f"torch finds no {device} device here. Use --device cpu.")
    torch.set_num_threads(os.cpu_count() or 1)  # its adapters take one call at a time
    return torch


def supplied(path: Path, what: str, address: str) -> Path:
    """A file that is a pickle and has no published checksum is never downloaded on a user's behalf."""
    if not path.is_file():
        raise ModelError(f"{path} is missing. Download {what} from {address} and put it there.")
    return path
