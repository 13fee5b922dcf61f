"""The PennyLane device, which `qml.device("cqnn")` finds by its entry point."""

from .._support.validation import extra_module

extra_module("pennylane", "pennylane")

from .device import Device, FallbackWarning  # noqa: E402

__all__ = ["Device", "FallbackWarning"]
