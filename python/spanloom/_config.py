"""g2pW's configuration files, which look like Python. They are parsed and never run."""

import ast
import codecs
import copy
import operator
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

_MAX_BYTES = 1 << 20
_MAX_BITS = 4096
_DEFAULTS: dict[str, Any] = {
    "manual_seed": 1313,
    "model_source": "bert-base-chinese",
    "window_size": 32,
    "num_workers": 2,
    "use_mask": True,
    "use_char_phoneme": False,
    "use_conditional": True,
    "param_conditional": {
        "affect_location": "softmax",
        "bias": True,
        "char-linear": True,
        "pos-linear": False,
        "char+pos-second": True,
        "char+pos-second_lowrank": False,
        "lowrank_size": 0,
        "char+pos-second_fm": False,
        "fm_size": 0,
        "fix_mode": None,
        "count_json": "train.count.json",
    },
    "lr": 5e-5,
    "val_interval": 200,
    "num_iter": 10000,
    "use_focal": False,
    "param_focal": {"alpha": 0.0, "gamma": 0.7},
    "use_pos": True,
    "param_pos": {
        "weight": 0.1,
        "pos_joint_training": True,
        "train_pos_path": "train.pos",
        "valid_pos_path": "dev.pos",
        "test_pos_path": "test.pos",
    },
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_ALLOWED = (
    "only assignments of numbers, strings, True, False, None, lists, dicts, earlier names and arithmetic are allowed"
)


class _Refusal(ValueError):
    def __init__(self, node: ast.stmt | ast.expr, reason: str) -> None:
        super().__init__(f"line {node.lineno}: {reason}")


class _NotADict(TypeError, ValueError):
    """The original code raises a TypeError here."""


class _Reader:
    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}
        self.lines: dict[str, int] = {}
        self.joined = 0

    def assign(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Expr(value=ast.Constant(value=str())):
                pass
            case ast.Assign(targets=targets) if all(isinstance(target, ast.Name) for target in targets):
                names = list(map(ast.unparse, targets))
                self.settings |= dict.fromkeys(names, self.value(statement.value))
                self.lines |= dict.fromkeys(names, statement.lineno)
            case _:
                raise _Refusal(statement, f"this is not a plain assignment; {_ALLOWED}")

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=None | int() | float() | str()):
                return node.value
            case ast.Name(id=name) if name in self.settings:
                return self.settings[name]
            case ast.Name(id=name):
                raise _Refusal(node, f"the name {name!r} has not been set; set it above, or put it in quotes")
            case ast.List(elts=items):
                return list(map(self.value, items))
            case ast.Dict(keys=keys, values=values) if all(keys):
                pairs = [(self.value(key), self.value(value)) for key, value in zip(keys, values) if key]
                if any(isinstance(key, (list, dict)) for key, _ in pairs):
                    raise _Refusal(node, "a key cannot be a list or a dict")
                return dict(pairs)
            case ast.UnaryOp(op=sign) if type(sign) in _OPERATORS:
                return self.calculate(node, sign, self.value(node.operand))
            case ast.BinOp(op=sign) if type(sign) in _OPERATORS:
                return self.calculate(node, sign, self.value(node.left), self.value(node.right))
        raise _Refusal(node, f"`{ast.unparse(node)[:40]}` is not understood; {_ALLOWED}")

    def calculate(self, node: ast.expr, sign: ast.AST, *operands: Any) -> Any:
        if isinstance(sign, ast.Add) and all(isinstance(operand, str) for operand in operands):
            self.joined += sum(map(len, operands))
            if self.joined > 16 * _MAX_BYTES:
                raise _Refusal(node, f"joined strings may have at most {16 * _MAX_BYTES} characters in all")
            return "".join(operands)
        if not all(isinstance(operand, (int, float)) for operand in operands):
            raise _Refusal(node, "arithmetic needs numbers, and + between strings needs a string on each side")
        bits = [operand.bit_length() for operand in operands if isinstance(operand, int)]
        is_huge_power = isinstance(sign, ast.Pow) and len(bits) == 2 and (bits[0] - 1) * operands[1] > _MAX_BITS
        if is_huge_power or sum(bits) > _MAX_BITS:
            raise _Refusal(node, f"whole numbers may have at most {_MAX_BITS} bits")
        try:
            result = _OPERATORS[type(sign)](*operands)
        except ArithmeticError as error:
            raise _Refusal(node, f"this cannot be calculated ({error})") from None
        if isinstance(result, complex):
            raise _Refusal(node, "the result is not a real number")
        return result


def load_config(path: str | os.PathLike[str], use_default: bool = False) -> SimpleNamespace:
    """The settings in a configuration file. With `use_default`, g2pW's defaults fill in what it leaves out."""
    with open(path, "rb") as file:
        source = file.read(_MAX_BYTES + 1)
    if len(source) > _MAX_BYTES:
        raise ValueError(f"{path}: a configuration file may have at most {_MAX_BYTES} bytes")
    reader, is_wide = _Reader(), source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        for statement in ast.parse(source.decode("utf-16") if is_wide else source).body:
            reader.assign(statement)
    except SyntaxError as error:
        raise ValueError(f"{path}, line {error.lineno or 1}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise ValueError(f"{path}: a value is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None
    for name, default in copy.deepcopy(_DEFAULTS).items() if use_default else ():
        given = reader.settings.setdefault(name, default)
        if isinstance(default, dict):
            if not isinstance(given, dict):
                raise _NotADict(
                    f"{path}, line {reader.lines[name]}: {name} must be a dict, so that defaults can complete it"
                )
            given.update({key: value for key, value in default.items() if key not in given})
    return SimpleNamespace(**reader.settings)
