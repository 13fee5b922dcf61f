"""The reference parser for OpenQASM 3, set up to be quick and to say where a mistake is."""

from contextlib import suppress
from typing import Any

from antlr4 import CommonTokenStream, InputStream, PredictionMode
from antlr4.error.ErrorListener import ErrorListener
from openqasm3 import ast, parser


class _Raise(ErrorListener):  # type: ignore[misc]
    def syntaxError(
        self, recognizer: Any, symbol: Any, line: int, column: int, message: str, error: Any
    ) -> None:
        raise parser.QASM3ParsingError(f"line {line}: {message:.200}")


def parsed(source: str) -> ast.Program:
    """ANTLR's simpler mode is ten times quicker, and gives the same tree wherever it gives one."""
    try:
        with suppress(parser.QASM3ParsingError):
            return _parsed(source, PredictionMode.SLL)
        return _parsed(source, PredictionMode.LL)
    except (parser.QASM3ParsingError, RecursionError) as error:
        raise ValueError(f"cannot read the OpenQASM 3: {error}") from None


def _parsed(source: str, mode: Any) -> ast.Program:
    generated: Any = parser
    lexer = generated.qasm3Lexer(InputStream(source))
    grammar = generated.qasm3Parser(CommonTokenStream(lexer))
    grammar._interp.predictionMode = mode
    for recognizer in (lexer, grammar):
        recognizer.removeErrorListeners()
        recognizer.addErrorListener(_Raise())
    program: ast.Program = generated.QASMNodeVisitor().visitProgram(grammar.program())
    return program
