"""Overrides for what the reader would guess. They are also the commands' flags and TOML keys."""

import codecs
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from dtree_spark.common.errors import DTreeError, suggestion

Format = Literal["csv", "parquet", "orc", "json", "libsvm", "arff", "excel", "table"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Format | None = Field(None, description="The format of DATA.")
    separator: str | None = Field(None, description="One character, `tab` or `space`.")
    encoding: str | None = Field(None, description="Such as utf-8, cp1251 or shift_jis.")
    skip: int | None = Field(None, ge=0, description="How many rows stand above the table.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    decimal: Literal["point", "comma"] | None = Field(None, description="The decimal mark.")
    dates: Literal["dmy", "mdy"] | None = Field(None, description="The order in 01/02/2024.")
    missing: list[str] | None = Field(
        None, description="Words that mean a missing value in every column."
    )
    types: dict[str, Literal["text", "integer", "number", "boolean", "date"]] = Field(
        {}, description="Columns' types: text, integer, number, boolean or date."
    )
    sheet: str | None = Field(None, description="The sheet of a workbook.")
    multiline: bool | None = Field(
        None, description="Say that cells hold line breaks, which can save a large CSV a pass."
    )

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        separator = separator and _SEPARATOR_NAMES.get(separator, separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError("give one character, `tab` or `space`")
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "ascii")  # codecs such as base64 are not for text
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError("give the name of an encoding, such as utf-8") from None

    @classmethod
    def of(cls, **values: Any) -> ReadOptions:
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
        name = str(fault["loc"][0])
        if name not in cls.model_fields:
            raise DTreeError(f"There is no option {name!r}.", suggestion(name, [*cls.model_fields]))
        reason = fault["msg"].removeprefix("Value error, ")
        raise DTreeError(
            f"The option {name} cannot be {fault['input']!r}:", f"{reason}.", kind="setting"
        )
