"""The options that choose an engine, for commands that predict."""

import argparse
from typing import Any

import cqnn

_IBM_ONLY = ("backend", "mitigation", "copies", "budget", "record", "recorded", "timeout")
_OPTIONS = {"native": (), "cuda": (), "qsim": ("shots", "seed"), "ibm": ("shots", "seed", *_IBM_ONLY)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("engine").add_argument
    add("--engine", choices=_OPTIONS, help="default: native, or ibm if there is a --backend")
    add("--backend", metavar="NAME", help="an IBM device such as ibm_fez, or a fake such as fake_belem")
    add("--shots", type=int, metavar="N", help="per circuit (default: exact on qsim, 4096 on ibm)")
    add("--seed", type=int, metavar="N", help="for simulated shots")
    add("--mitigation", choices=("none", "readout", "zne"), help="zne includes readout (default: readout)")
    add("--copies", type=int, metavar="N", help="the most copies of the network to run side by side")
    add("--budget", type=float, metavar="SECONDS", help="the QPU time to allow (default on a device: 60)")
    add("--record", metavar="FOLDER", help="where jobs are recorded (default on a device: cqnn-jobs)")
    add(
        "--recorded",
        choices=("stop", "reuse", "remeasure"),
        help="what to do if the folder holds this measurement, finished (default on a device: stop)",
    )
    add("--timeout", type=float, metavar="SECONDS", help="how long to wait for jobs (default: no limit)")


def engine_from(args: argparse.Namespace) -> Any:
    """The engine that the options stand for. An option that it would ignore is refused."""
    name = args.engine or ("native" if args.backend is None else "ibm")
    given = {option: value for option in _OPTIONS["ibm"] if (value := getattr(args, option)) is not None}
    for option in given:
        if option not in _OPTIONS[name]:
            needs = "--backend" if option in _IBM_ONLY else "--engine qsim or --backend"
            raise ValueError(f"--{option} does not apply to the {name} engine; it goes with {needs}")
    if not _OPTIONS[name]:
        return name
    if name == "ibm" and "backend" not in given:
        raise ValueError("--engine ibm needs --backend, such as ibm_fez or fake_belem")
    return cqnn.QsimEngine(**given) if name == "qsim" else cqnn.IBMEngine(**given)
