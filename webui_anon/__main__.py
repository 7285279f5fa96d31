"""The command's entry point, and ``python -m webui_anon``. It imports nothing heavy until it can answer Ctrl-C."""

import os
import signal
import sys
from typing import NoReturn

STOPPED = "Stopped. Finished files are kept, and the same command continues."


def main() -> None:
    interrupted = False

    def interrupt(*_: object) -> NoReturn:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGINT, interrupt)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we spread the work ourselves, and its pool is slow to start
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # it may lack a name's script
    try:
        from webui_anon.cli.app import app

        app(prog_name="webui-anon")
    except BaseException:  # a library that is interrupted while it loads may raise anything
        if not interrupted:
            raise
        print(STOPPED, file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
