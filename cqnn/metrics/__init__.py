"""The measures by which papers compare ansätze."""

from .capacity import effective_dimension
from .ensembles import entangling_capability, expressibility
from .fidelity import kernel, kernel_vjp, quantum_fisher
from .figures import Sampled
from .lie import lie_dimension
from .variance import Variances, gradient_variance

__all__ = [
    "Sampled",
    "Variances",
    "effective_dimension",
    "entangling_capability",
    "expressibility",
    "gradient_variance",
    "kernel",
    "kernel_vjp",
    "lie_dimension",
    "quantum_fisher",
]
