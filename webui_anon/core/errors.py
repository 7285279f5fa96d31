"""The errors a user can act on. Each message says what failed and what to do."""


class AnonError(Exception):
    """Base of every error this package raises on purpose."""


class ConfigError(AnonError):
    """Bad usage, settings, payload or server set-up. Raised before any file is written."""


class ModelError(ConfigError):
    """A model file is missing or is not the expected one."""


class MediaError(AnonError):
    """One file cannot be read or written. The rest of a run goes on."""


class NoFaceError(AnonError):
    """No face was found in an array, which may mean that one was missed."""


class WebUIError(AnonError):
    """The WebUI gave no usable result."""

    def __init__(self, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.retry = retry
        """Whether the same face, asked for again, may well succeed."""


def cannot_write(place: object, error: OSError) -> ConfigError:
    """``place`` is named if the error has no file name, as for a full disk."""
    return ConfigError(f"Cannot write to {error.filename or place}: {error.strerror}.")


def reason_of(error: Exception) -> str:
    """Why a file failed, in one line."""
    if isinstance(error, AnonError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory for it"
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return f"unexpected {type(error).__name__}: {error} (--debug shows where)"


def root_cause(error: BaseException) -> str:
    """The words of the first error in a chain, which the libraries above it only wrap."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(getattr(error, "strerror", None) or error or type(error).__name__)
