"""Tables in files as people save them, for the command line."""

from .formats import BINARY_FORMATS as BINARY_FORMATS
from .formats import read_table as read_table
from .table import Kind as Kind
from .table import ReadOptions as ReadOptions
from .table import Table as Table
from .writing import csv_blocks as csv_blocks
