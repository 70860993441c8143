"""The ways in which text spells numbers, truth values and times.

A notation's pattern is tried on the shapes of cells, and it parses those that fit.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.tables.text.cells import NATIVE, content

_SPACES = " \u00a0\u202f"
_SIGN = "[-+\u2212]?"
_GROUPERS = {"point": f",'\u2019{_SPACES}", "comma": f".'\u2019{_SPACES}"}
_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september"]
_MONTHS += ["october", "november", "december"]
_MONTH_OF = {name: at for at, month in enumerate(_MONTHS, 1) for name in (month, month[:3])}
_MONTH_OF |= {"sept": 9} | {text: n for n in range(1, 13) for text in (f"{n}", f"{n:02}")}
_NAME, _YEAR = "[A-Za-z]{3,9}", r"(?:\d{4}|\d\d)"
_DAYS = {
    "ymd": r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    # With points, a short year needs two digits everywhere, or 1.2.10 would be a date.
    "dmy": rf"\d\d?[-/]\d\d?[-/]{_YEAR}|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[- /]{_NAME}[- /]{_YEAR}",
    "mdy": rf"\d\d?[-/]\d\d?[-/]{_YEAR}|{_NAME} \d\d?,? \d{{4}}",
}
_CLOCK = (
    r"(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d{1,6})\d*)?)? ?(?P<p>[AaPp][Mm])?"
    r" ?(?P<z>Z|UTC|(?P<sign>[-+])(?P<zH>\d\d):?(?P<zM>\d\d)?)?"
)


@dataclass(frozen=True)
class Number:
    name: str  # point or comma: the decimal mark
    unit: str = ""  # a currency's sign, or % for hundredths

    @property
    def pattern(self) -> str:
        mark = "[.]" if self.name == "point" else ","
        lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (self.name == "point")
        digits = rf"(?:\d+{lakhs}|[1-9]\d{{0,2}}(?:[{_GROUPERS[self.name]}]\d{{3}})+)"
        number = rf"(?:{digits}(?:{mark}\d*)?|{mark}\d+)"
        plain = rf"{_SIGN}(?:{number}(?:[eE][-+]?\d+)?{NATIVE}?|(?i:inf|infinity))"
        if self.unit == "%":  # beside 20%, a bare 5 may as well mean 5%
            plain = rf"-?0(?:{mark}\d*)?|.*\d{NATIVE}"
        unit = f"[{_SPACES}]?[{self.unit}][{_SPACES}]?"
        before = "" if self.unit == "%" else f"|{_SIGN}{unit}{number}|{unit}-{number}"
        return f"{plain}|{_SIGN}{number}{unit}{before}" if self.unit else plain

    def parse(self, cells: pa.Array, kind: pa.DataType | None = None) -> pa.Array:
        held = content(cells)
        steps = dict.fromkeys(f"+{NATIVE}{_GROUPERS[self.name]}{self.unit}", "")
        steps |= {"%": "e-2", "\u2212": "-"} | ({",": "."} if self.name == "comma" else {})
        for old, new in steps.items():
            if old.encode()[0] in held:  # one byte is found far quicker than several
                cells = pc.replace_substring(cells, old, new)
        if kind == pa.int64() and b"." in content(cells):
            cells = pc.replace_substring_regex(cells, r"^(-?)(\d*)\.0*$", r"\10\2")
        return cells.cast(kind or pa.float64())


@dataclass(frozen=True)
class Truth:
    name, unit = "truth", ""
    pattern = f"(?i:true|false){NATIVE}?"

    def parse(self, cells: pa.Array, kind: pa.DataType | None = None) -> pa.Array:
        return pc.starts_with(cells, "t", ignore_case=True)


@dataclass(frozen=True)
class Time:
    name: str  # ymd, dmy, mdy, or clock for a time of day, which is put on 1970-01-01
    unit = ""

    @property
    def pattern(self) -> str:
        return _CLOCK if self.name == "clock" else f"(?:{_DAYS[self.name]})(?:(?:T|,? +){_CLOCK})?"

    def parse(self, cells: pa.Array, kind: pa.DataType | None = None) -> pa.Array:
        """Null where there is no such day or hour."""
        order = "" if self.name == "clock" else self.name
        day = "[-/., ]+".join(rf"(?P<{part}>\d+|[A-Za-z]+)" for part in order)
        fields = pc.extract_regex(cells, f"^{day}(?:[T, ]*{_CLOCK})?$")

        def number(name: str) -> np.ndarray:
            return pc.utf8_lpad(fields.field(name), 1, "0").cast(pa.int64()).to_numpy()

        def is_one_of(name: str, *texts: str) -> np.ndarray:
            found = pc.is_in(pc.ascii_lower(fields.field(name)), pa.array(texts))
            return found.to_numpy(zero_copy_only=False)

        hours, minutes, seconds = number("H"), number("M"), number("S")
        most = np.where(is_one_of("p", ""), 23 if order else 99, 12)  # 24:00 and durations
        is_sound = (hours <= most) & (minutes < 60) & (seconds < 60)
        hours = np.where(is_one_of("p", ""), hours, hours % 12 + 12 * is_one_of("p", "pm"))
        ahead = (60 * number("zH") + number("zM")) * (1 - 2 * is_one_of("sign", "-"))
        micros = ((60 * hours + minutes - ahead) * 60 + seconds) * 10**6
        micros += pc.utf8_rpad(fields.field("f"), 6, "0").cast(pa.int64()).to_numpy()
        if order:
            years, days = number("y"), number("d")
            is_short = pc.binary_length(fields.field("y")).to_numpy() == 2
            years = years + is_short * np.where(years < 69, 2000, 1900)
            places = pc.index_in(pc.ascii_lower(fields.field("m")), pa.array([*_MONTH_OF]))
            months = np.array([*_MONTH_OF.values(), 0])[places.fill_null(-1).to_numpy()]
            first = ((years - 1970) * 12 + months - 1).astype("M8[M]")
            dates = first.astype("M8[D]") + (days - 1).astype("m8[D]")
            is_sound &= (years > 0) & (months > 0) & (dates.astype("M8[M]") == first)
            micros += dates.astype("M8[us]").astype(np.int64)
        return pa.array(micros, pa.timestamp("us"), mask=~is_sound).cast(kind or pa.timestamp("us"))


type Notation = Number | Truth | Time

# Of two that fit as many cells, the earlier is meant.
NOTATIONS: list[Notation] = [
    *(Number(mark, unit) for unit in ("", *"$€£¥₹%") for mark in ("point", "comma")),
    Truth(),
    *map(Time, ("ymd", "dmy", "mdy", "clock")),
]
RIVALS = {"point": "comma", "comma": "point", "dmy": "mdy", "mdy": "dmy"}
# What any notation is made of. It spares most text their patterns.
ANY_NOTATION = (
    f"(?:[-+.,:/'\u2019\u2212{_SPACES}\\d$€£¥₹%{NATIVE}]|"
    f"(?i:[etz]|[ap]m|utc|inf|infinity|true|false|{'|'.join(filter(str.isalpha, _MONTH_OF))}))+"
)
