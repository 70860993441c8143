"""Derives flags and TOML keys from pydantic models, where each setting is declared once."""

import argparse
import contextlib
import json
import re
import tomllib
import typing
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NoReturn

lazy from pydantic import BaseModel, TypeAdapter

from dtree_spark.common.errors import DTreeError, suggestion

_SHORT = {"labelCol": "--label", "featureCols": "--features", "dropCols": "--drop"}
_SHORT |= {"weightCol": "--weight", "categoricalCols": "--categorical"}
_DEFAULTS = {"labelCol": "the last column"}  # where the command's differs from the library's


def flag_of(name: str) -> str:
    """--max-depth for maxDepth."""
    return "--" + re.sub(r"(?<=[a-z\d])(?=[A-Z])", "-", name).lower().replace("_", "-")


def in_flags(message: str, names: Collection[str]) -> str:
    """A library's message, with settings named as the command spells them."""
    return re.sub(
        r"""(?<![\w'"/.-])([a-z]+[A-Z]\w*)\b(?!['"/]|\.\w)""",
        lambda word: _SHORT.get(word[0], flag_of(word[0])) if word[0] in names else word[0],
        message,
    )


@contextlib.contextmanager
def name_flags(names: Collection[str]) -> Iterator[None]:
    """A mistake made meanwhile names these settings by their flags."""
    try:
        yield
    except DTreeError as error:
        problem, remedy = in_flags(error.problem, names), in_flags(error.remedy, names)
        raise error.replace(problem=problem, remedy=remedy) from None


class Parser(argparse.ArgumentParser):
    """Its mistakes are DTreeErrors, and `--config` may supply whatever the flags do not."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, **keywords)
        self._needed: list[argparse.Action] = []
        self._fields: dict[str, Any] = {}

    def error(self, message: str) -> NoReturn:
        raise DTreeError(
            f"{message[0].upper()}{message[1:].rstrip('.')}.", f"See {self.prog} --help."
        )

    def add_needed(self, name: str, **keywords: Any) -> None:
        """An argument that the command line or the TOML file must give."""
        keywords |= {} if name.startswith("-") else {"nargs": "?", "metavar": name.upper()}
        self._needed.append(self.add_argument(name, **keywords))

    def add_config(self) -> None:
        self.add_argument("--config", metavar="FILE", help="A TOML file; flags override it.")

    def add_fields(self, title: str, model: type[BaseModel], omit: Collection[str] = ()) -> None:
        group = self.add_argument_group(title)
        for name, field in model.model_fields.items():
            if name in omit:
                continue
            self._fields[name] = field.annotation
            parts = list(_parts(field.annotation))
            origins = {typing.get_origin(part) or part for part in parts} - {type(None)}
            words = [
                w for p in parts if typing.get_origin(p) is Literal for w in typing.get_args(p)
            ]
            shape: dict[str, Any] = {"metavar": "N" if origins <= {int, float} else "TEXT"}
            if origins == {bool}:
                shape = {"action": argparse.BooleanOptionalAction}
            elif origins == {Literal}:
                shape = {"metavar": "|".join(map(str, words))}
            elif any(_is_collection(origin) for origin in origins):
                keyed = any(_is_collection(origin, Mapping) for origin in origins)
                shape = {"action": "extend", "nargs": "+", "metavar": "KEY=VALUE" if keyed else "X"}
            help = field.description or ""
            default = _DEFAULTS.get(name, field.default)
            if isinstance(default, str | int | float) and "default" not in help.lower():
                help += f" Default: {default}."
            spellings = dict.fromkeys([_SHORT.get(name, flag_of(name)), flag_of(name)])
            help = in_flags(help, model.model_fields).replace("%", "%%")
            group.add_argument(*spellings, dest=name, default=argparse.SUPPRESS, help=help, **shape)

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        given, unknown = self.parse_known_intermixed_args(arguments)
        if unknown and unknown[0].startswith("-"):
            flag = unknown[0].partition("=")[0]
            hint = suggestion(flag, [*self._option_string_actions], f"See {self.prog} --help.")
            raise DTreeError(f"There is no flag {flag}.", hint)
        if unknown:
            self.error(f"{unknown[0]!r} is one argument too many; put quotes around a glob")
        values = vars(given)
        for name in self._fields.keys() & values.keys():
            values[name] = _value(values[name], self._fields[name])
        for name, value in self._read_config(values.get("config")).items():
            is_unset = values.get(name) is None or values[name] is False
            if name not in values or (name not in self._fields and is_unset):
                values[name] = value
        for action in self._needed:
            if values[action.dest] is None:
                self.error(f"{(*action.option_strings, action.metavar)[0]} is needed")
        return given

    def _read_config(self, path: str | None) -> dict[str, Any]:
        if path is None:
            return {}
        try:
            written = tomllib.loads(Path(path).expanduser().read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise DTreeError(
                f"Cannot read {path}: {reason}.", "Give a TOML file.", kind="file"
            ) from None
        actions = {a.dest: a for a in self._actions if a.dest not in ("help", "config")}
        spelt = {
            flag.lstrip("-"): action
            for action in actions.values()
            for flag in action.option_strings
            if not flag.startswith("--no-")
        }
        configured = {}
        for key, value in written.items():
            if (action := actions.get(key) or spelt.get(key)) is None:
                raise DTreeError(
                    f"{path} has the unknown key {key!r}.", suggestion(key, [*actions])
                )
            kind = bool if action.nargs == 0 else action.type or str
            is_right = type(value) is kind or not isinstance(kind, type)  # or checked by its user
            is_right &= not action.choices or value in action.choices
            if action.dest not in self._fields and not is_right:
                raise DTreeError(
                    f"In {path}, {key} cannot be {value!r}.",
                    f"See {self.prog} --help.",
                    value=value,
                )
            configured[action.dest] = value
        return configured


def values_for(model: type[BaseModel], given: argparse.Namespace) -> dict[str, Any]:
    """The model's fields that a flag or the TOML file set."""
    return {name: value for name, value in vars(given).items() if name in model.model_fields}


def _parts(annotation: Any) -> Iterator[Any]:
    """The alternatives of a type."""
    origin = typing.get_origin(annotation)
    if origin is typing.Annotated:
        yield from _parts(typing.get_args(annotation)[0])
    elif getattr(origin, "__name__", "") in ("Union", "UnionType"):
        for part in typing.get_args(annotation):
            yield from _parts(part)
    else:
        yield annotation


def _is_collection(origin: Any, kind: type = Collection) -> bool:
    return isinstance(origin, type) and origin is not str and issubclass(origin, kind)


def _value(typed: Any, annotation: Any) -> Any:
    """The first reading of a flag's words that the type takes; else the words, to be refused."""
    words = typed if isinstance(typed, list) else [typed]
    readings: list[Any] = [typed] if len(words) > 1 else [words[0], words]
    if isinstance(words[0], str):
        pairs = [
            pair for word in words for pair in (word.split(",") if word.count("=") > 1 else [word])
        ]
        if all("=" in pair for pair in pairs):
            readings.append(dict(pair.rsplit("=", 1) for pair in pairs))
        readings.append([part for word in words for part in word.split(",")])
        if len(words) == 1:
            readings.append(None if words[0].lower() == "none" else words[0].lower())
            with contextlib.suppress(ValueError):
                readings.append(json.loads(words[0]))
    adapter = TypeAdapter(annotation)
    for reading in readings:
        with contextlib.suppress(ValueError):
            return adapter.validate_python(reading, strict=False)
    return next((reading for reading in readings if isinstance(reading, dict)), readings[0])
