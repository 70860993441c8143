"""What the user has told Spark, found before a JVM starts, so that no default overrides it."""

import contextlib
import importlib.util
import itertools
import os
import re
import shlex
from pathlib import Path

lazy from dtree_spark.common.threads import local_cores

# PySpark warns of pandas 3 in every process, although only Arrow's batches cross to it here.
PANDAS_WARNING = "PySpark does not yet fully support pandas"
_SUBMIT_FLAGS = {
    "--master": "spark.master",
    "--remote": "spark.remote",
    "--name": "spark.app.name",
    "--driver-memory": "spark.driver.memory",
    "--driver-java-options": "spark.driver.extraJavaOptions",
}
_VARIABLES = {
    "MASTER": "spark.master",
    "SPARK_REMOTE": "spark.remote",
    "SPARK_DRIVER_MEMORY": "spark.driver.memory",
}


def users_settings(master: str | None, remote: str | None) -> dict[str, str]:
    """What the JVM is going to find. A setting made from Python would override all of it."""
    settings = {key: os.environ[name] for name, key in _VARIABLES.items() if os.environ.get(name)}
    words = shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", ""))
    pairs = [(a, b) for a, b in itertools.pairwise(words) if a.startswith("-")]
    pairs += [(word.partition("=")[::2]) for word in words if re.match(r"--[\w-]+=", word)]
    path = dict(pairs).get("--properties-file") or conf_folder() / "spark-defaults.conf"
    with contextlib.suppress(OSError):
        text = Path(path).read_text("utf-8", "replace")
        settings |= dict(re.findall(r"(?m)^[ \t]*(spark\.[^\s=:]+)[ \t=:]*(.*?)\s*$", text))
    for flag, value in [*pairs, ("--master", master), ("--remote", remote)]:
        if flag in ("--conf", "-c") and value:
            settings.update([value.partition("=")[::2]])
        elif flag in _SUBMIT_FLAGS and value:
            settings[_SUBMIT_FLAGS[flag]] = value
    with contextlib.suppress(OSError):
        script = (conf_folder() / "spark-env.sh").read_text("utf-8", "replace")
        assigned = dict(re.findall(r"(?m)^\s*(?:export +)?(\w+)=['\"]?([^'\"\s]*)", script))
        settings = {key: assigned[n] for n, key in _VARIABLES.items() if n in assigned} | settings
    return settings


def spark_home() -> Path:
    spec = importlib.util.find_spec("pyspark")
    return Path(os.environ.get("SPARK_HOME") or Path((spec and spec.origin) or "").parent)


def conf_folder() -> Path:
    return Path(os.environ.get("SPARK_CONF_DIR") or spark_home() / "conf")


def has_logging(settings: dict[str, str]) -> bool:
    named = "spark.log.level" in settings or "log4j" in str(settings)
    return named or any((conf_folder() / f"log4j2.{end}").exists() for end in ("properties", "xml"))


def master_cores(settings: dict[str, str]) -> int | None:
    """The cores of a local master; None for any other."""
    pattern = r"local(?:\[(\*|[1-9]\d*)(?: *, *\d+)?\])?"
    master = re.fullmatch(pattern, settings.get("spark.master", "local[*]"))
    if not master or "spark.remote" in settings:
        return None
    return local_cores() if master[1] == "*" else int(master[1] or 1)


def is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ
