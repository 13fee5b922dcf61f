"""Count a network's Fourier harmonics exactly."""

import argparse
from decimal import Decimal

from . import network_options

add_arguments = network_options.add_arguments


def run(args: argparse.Namespace) -> None:
    from .. import fourier
    from ..fourier.counting import n_circuit_params, n_encodings
    from ..fourier.limits import brief
    from ..model import as_network

    net = as_network(network_options.source_from(args))
    n_harmonics, n_params = fourier.count(net), n_circuit_params(net.program)
    print(f"harmonics: {Decimal(n_harmonics)}")  # str(int) stops at 4,300 digits
    print(f"parameters: {n_params}")
    if n_params:
        print(f"gamma: {fourier.Ratio(n_harmonics, n_params)}")
    print(f"bound: 3^{n_encodings(net.program)} = {brief(fourier.bound(net))}")
    if (printed := fourier.closed_form(net)) is not None:
        print(f"the paper's upper bound: {brief(printed)}")
