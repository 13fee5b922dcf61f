"""The measures by which papers compare ansätze."""

__all__: list[str] = []
