"""Runs .tflite networks. The only importer of LiteRT."""

import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ai_edge_litert.interpreter import Interpreter

from webui_anon.core.arrays import Array

_stderr_lock = threading.Lock()


@contextmanager
def _quiet_stderr() -> Iterator[None]:
    """LiteRT announces its CPU delegate from C++, once a process, and has no switch for that."""
    with _stderr_lock, open(os.devnull, "w") as sink:
        saved = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


class LiteNet:
    """A network with one input. Interpreters hold state, so each concurrent call borrows its own."""

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._idle: queue.SimpleQueue[Interpreter] = queue.SimpleQueue()
        with _quiet_stderr():
            first = self._new_interpreter()
        self._input = first.get_input_details()[0]["index"]
        self._outputs = [output["index"] for output in first.get_output_details()]
        self._idle.put(first)

    def _new_interpreter(self) -> Interpreter:
        interpreter = Interpreter(model_content=self._model, num_threads=1)
        interpreter.allocate_tensors()
        return interpreter

    def __call__(self, batch: Array) -> list[Array]:
        try:
            interpreter = self._idle.get_nowait()
        except queue.Empty:
            interpreter = self._new_interpreter()
        interpreter.set_tensor(self._input, batch)
        interpreter.invoke()
        results = [interpreter.get_tensor(index) for index in self._outputs]
        self._idle.put(interpreter)
        return results
