"""Flags, TOML keys and help follow from pydantic fields. cyclopts reads the words."""

import contextlib
import inspect
import json
import re
import textwrap
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
lazy import cyclopts

from dtree_spark.common.errors import DTreeError, suggestion

_SHORT = {"labelCol": "--label", "featureCols": "--features", "dropCols": "--drop"}
_SHORT |= {"weightCol": "--weight", "categoricalCols": "--categorical"}
_DEFAULTS = {"labelCol": "the last column"}  # where the command's differs from the library's
type Fields = dict[str, FieldInfo]


class Group(NamedTuple):
    """An option annotated with it is a dict of those of the fields that the user gave."""

    title: str
    fields: Fields


def flag(help: str, metavar: str | None = None, default: Any = None, **limits: Any) -> Any:
    return Field(default, title=metavar, description=help, **limits)


def flag_of(name: str) -> str:
    """--max-depth for maxDepth."""
    return "--" + re.sub(r"(?<=[a-z\d])(?=[A-Z])", "-", name).lower().rstrip("_").replace("_", "-")


def names_by_key(names: Collection[str]) -> dict[str, str]:
    """A key is a name as Python or as a flag spells it."""
    return {
        key.strip("-_"): name
        for name in names
        for key in (name, flag_of(name), _SHORT.get(name, name))
    }


def in_flags(message: str, names: Collection[str]) -> str:
    """A library's message, with settings named as the command spells them."""
    return re.sub(
        r"""(?<![\w'"/.-])([a-z]+[A-Z]\w*)\b(?!['"/]|\.\w)""",
        lambda word: _SHORT.get(word[0], flag_of(word[0])) if word[0] in names else word[0],
        message,
    )


def fields_of(kind: type[BaseModel]) -> Fields:
    groups = _groups(kind)
    own = {name: field for name, field in kind.model_fields.items() if name not in groups}
    return own | {name: field for group in groups.values() for name, field in group.fields.items()}


def help_text(kind: type[BaseModel], command: str, summary: str) -> str:
    """cyclopts' own would take nearly twice as long to appear."""
    fields = fields_of(kind)
    places = {name: field for name, field in fields.items() if _is_positional(name, field)}
    own = places | {name: field for name, field in fields.items() if name in kind.model_fields}
    lines = [f"usage: {command} {' '.join(places).upper()} [FLAGS]", "", textwrap.fill(summary, 80)]
    for title, listed in [("arguments", own), *_groups(kind).values()]:
        lines.append(f"\n{title}:")
        for name, field in listed.items():
            help, default = field.description or "", _DEFAULTS.get(name, field.default)
            is_shown = isinstance(default, str | int | float) and default is not False
            if is_shown and "default" not in help.lower():
                help += f" Default: {default}."
            spellings = ", ".join(_spellings(name, field))
            lines.append("  " + f"{spellings} {_metavar(field)}".strip())
            lines += [f"      {line}" for line in textwrap.wrap(in_flags(help, fields), 74)]
    return "\n".join(lines)


def read[Options: BaseModel](kind: type[Options], command: str, words: Sequence[str]) -> Options:
    fields, see_help = fields_of(kind), f"See {command} --help."
    given = _read_words(fields, words, see_help)
    if "config" in given:
        given = _read_toml(fields, given["config"]) | given
    for name, group in _groups(kind).items():
        given[name] = {key: given.pop(key) for key in group.fields if key in given}
    try:
        return kind.model_validate(given, strict=True)
    except ValidationError as failure:
        error = failure.errors()[0]
    name = next(str(part) for part in error["loc"] if part in fields)
    spelling, value = [*_spellings(name, fields[name]), name.upper()][0], error["input"]
    if error["type"] == "missing":
        raise DTreeError(f"{spelling} is needed.", see_help)
    remedy = f"Make it {error['msg'].removeprefix('Input should be ')}."
    if error["type"] == "literal_error":
        remedy = suggestion(str(value), _metavar(fields[name]).split("|"))
    raise DTreeError(f"{spelling} cannot be {value!r}.", remedy, value=value)


def _read_words(fields: Fields, words: Sequence[str], see_help: str) -> dict[str, Any]:
    """Given the models themselves, cyclopts would build them, and want `--types.zip text`."""

    def command() -> None: ...

    # In `--drop=a DATA` cyclopts would add DATA to the list, unless a switch stands between.
    has_value = re.compile(r"--[\w-]+=").match
    words = [part for word in words for part in ([word, "--end"] if has_value(word) else [word])]
    declared = fields | {"end": FieldInfo(annotation=bool)}
    parameters = sorted((_parameter(*item) for item in declared.items()), key=lambda p: p.kind)
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    app = cyclopts.App(default_command=command, help_flags=(), version_flags=(), verbose=False)
    try:
        given = app.parse_args(words, print_error=False, exit_on_error=False)[1].arguments
    except cyclopts.UnknownOptionError as error:
        typed = (error.token.keyword or error.token.value).partition("=")[0]
        known = [spelling for item in fields.items() for spelling in _spellings(*item)]
        raise DTreeError(f"There is no flag {typed}.", suggestion(typed, known, see_help)) from None
    except cyclopts.UnusedCliTokensError as error:
        problem = f"{(error.unused_tokens or words)[0]!r} is one argument too many."
        raise DTreeError(problem, "Put quotes around a glob.") from None
    except cyclopts.CycloptsError as error:
        raise DTreeError(str(error), see_help) from None
    return {
        name: read_value(typed, fields[name].annotation)
        for name, typed in given.items()
        if name in fields
    }


def _read_toml(fields: Fields, path: str) -> dict[str, Any]:
    """cyclopts would turn the values into text, and refuse a byte order mark."""
    try:
        written = tomllib.loads(Path(path).expanduser().read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        problem = f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        raise DTreeError(problem, "Give a TOML file.", kind="file") from None
    names = names_by_key(fields.keys() - {"config"})
    for key in written:
        if key not in names:
            raise DTreeError(f"{path} has the unknown key {key!r}.", suggestion(key, sorted(names)))
    return {names[key]: value for key, value in written.items()}


def _groups(kind: type[BaseModel]) -> dict[str, Group]:
    fields = kind.model_fields.items()
    return {name: each for name, field in fields for each in field.metadata if type(each) is Group}


def _is_positional(name: str, field: FieldInfo) -> bool:
    return field.is_required() and field.title == name.upper()


def _spellings(name: str, field: FieldInfo) -> list[str]:
    if _is_positional(name, field):
        return []
    spellings = [*dict.fromkeys([_SHORT.get(name, flag_of(name)), flag_of(name)])]
    if not _metavar(field):
        spellings.append("-q" if name == "quiet" else f"--no-{flag_of(name)[2:]}")
    return spellings


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    metavar, spellings = _metavar(field), _spellings(name, field)
    negative = [each for each in spellings if each.startswith("--no-")]
    forms = cyclopts.Parameter(
        [each for each in spellings if each not in negative],
        negative=negative,
        allow_repeating=True,
        consume_multiple=1 if metavar.endswith("...") else None,
        json_list=False,
    )
    words = list[str] if metavar.endswith("...") else str | bool if "[" in metavar else str
    place = inspect.Parameter.KEYWORD_ONLY if spellings else inspect.Parameter.POSITIONAL_ONLY
    hint = Annotated[words if metavar else bool, forms]  # type: ignore[valid-type]
    return inspect.Parameter(name, place, default=None, annotation=hint | None)


def _metavar(field: FieldInfo) -> str:
    """The words that a flag takes: none for a switch, `...` for several, `[]` for one or none."""
    hint = field.annotation
    parts = set(get_args(hint) if get_origin(hint) is Union else [hint]) - {type(None)}
    parts = {get_args(part)[0] if get_origin(part) is Annotated else part for part in parts}
    kinds = {get_origin(part) or part for part in parts}
    if kinds & {dict, Mapping}:
        return field.title if field.title and field.title.endswith("...") else "KEY=VALUE ..."
    if kinds & {list, tuple, Sequence}:
        return "X ..."
    if kinds == {Literal}:
        return "|".join(word for part in parts for word in get_args(part))
    return "" if kinds == {bool} else field.title or ("N" if kinds <= {int, float} else "TEXT")


def read_value(typed: str | bool | list[str], annotation: Any) -> Any:
    """The first reading of a flag's words that the type takes; else the words, to be refused."""
    if isinstance(typed, bool):
        return typed
    words = typed if isinstance(typed, list) else [typed]
    readings: list[Any] = [words] if len(words) > 1 else [words[0], words]
    pairs = [
        pair for word in words for pair in (word.split(",") if word.count("=") > 1 else [word])
    ]
    if all("=" in pair for pair in pairs):
        mapping = dict(pair.rsplit("=", 1) for pair in pairs)
        with contextlib.suppress(ValueError):
            readings.append(_nested(mapping))
        readings.append(mapping)
        with contextlib.suppress(ValueError):  # pydantic reads no text as a Literal of integers
            readings.append({key: int(value) for key, value in mapping.items()})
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


def _nested(mapping: dict[str, str]) -> dict[str, dict[str, float]]:
    """Of words such as `fraud:ok=20`. Raises ValueError for any others."""
    nested: dict[str, dict[str, float]] = {}
    for key, value in mapping.items():
        outer, inner = key.split(":")
        nested.setdefault(outer, {})[inner] = float(value)
    return nested
