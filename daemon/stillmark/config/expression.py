"""Arithmetic on channels. Python's parser reads the text; nothing of it is ever compiled or run as code."""

import ast
import math
import re
from functools import cache
from typing import NamedTuple

from stillmark.topics import MAX_NAME_LENGTH, channel_name

FUNCTIONS = {
    **dict.fromkeys(("abs", "sqrt", "exp", "log", "log10", "radians", "degrees"), 1),
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan"), 1),
    **dict.fromkeys(("atan2", "hypot", "min", "max"), 2),
    **dict.fromkeys(("along", "across"), 3),
}
"""How many arguments each takes."""
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_CHANNEL = re.compile(r"\{([^{}]*)\}")


class Call(NamedTuple):
    function: str
    arguments: int


Step = float | str | Call
"""Push a number, push a channel's values, or apply a function to the top of the stack."""


class Expression(NamedTuple):
    channels: tuple[str, ...]
    """In the order of their first mention."""
    steps: tuple[Step, ...]


@cache
def parse(text: str) -> Expression:
    """
    >>> parse("2 * {dam/crest}").steps
    (2.0, 'dam/crest', Call(function='*', arguments=2))
    """
    channels = tuple(dict.fromkeys(name.strip() for name in _CHANNEL.findall(text)))
    if not channels:
        raise ValueError("the expression names no channel: write each in braces, as in {dam/crest}")
    for name in channels:
        if not 0 < len(name) <= MAX_NAME_LENGTH or channel_name(name) != name:
            raise ValueError(f"{{{name}}} is no channel's name")
    if stray := re.search(r"[^\w\s.,+\-*/^()]|(?<!\w)_", _CHANNEL.sub(" ", text)):
        raise ValueError(f"{stray[0]!r} has no meaning in an expression: use + - * / ^ and brackets")
    source = _CHANNEL.sub(lambda found: f" _{channels.index(found[1].strip())} ", text).replace("^", "**")
    try:
        return Expression(
            channels, tuple(_steps(ast.parse(" ".join(source.split()), mode="eval").body, channels))
        )
    except SyntaxError as error:
        raise ValueError(f"{text!r} is no arithmetic: {error.msg}") from None
    except (RecursionError, MemoryError, OverflowError):
        raise ValueError("the expression is nested too deeply, or holds too large a number") from None


def _steps(node: ast.expr, channels: tuple[str, ...]) -> list[Step]:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return [float(number)]
        case ast.Name(id="pi"):
            return [math.pi]
        case ast.Name(id=name) if name.startswith("_"):
            return [channels[int(name[1:])]]
        case ast.Name(id=name):
            raise ValueError(f"{name!r} is unknown: write a channel in braces, as in {{{name}}}")
        case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign):
            return [
                *_steps(node.operand, channels),
                -1.0 if isinstance(sign, ast.USub) else 1.0,
                Call("*", 2),
            ]
        case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
            return [
                *_steps(node.left, channels),
                *_steps(node.right, channels),
                Call(_OPERATORS[type(operator)], 2),
            ]
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
            if len(arguments) != FUNCTIONS[name]:
                raise ValueError(f"{name} takes {FUNCTIONS[name]} argument(s), not {len(arguments)}")
            return [
                *(step for argument in arguments for step in _steps(argument, channels)),
                Call(name, len(arguments)),
            ]
    raise ValueError(f"an expression holds only channels, numbers, pi, + - * / ^ and {', '.join(FUNCTIONS)}")
