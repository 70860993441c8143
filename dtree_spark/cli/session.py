"""Joins the Spark that is running or configured, or starts a local one."""

import contextlib
import os
import pkgutil
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

lazy from pyspark import SparkConf, SparkContext
lazy from pyspark.sql import SparkSession

from dtree_spark.cli import configured, interrupts
from dtree_spark.cli.options import CommandOptions
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.extras import require
from dtree_spark.common.threads import thread_pool
lazy from dtree_spark.spark.platform import context

# Lines that every JVM prints before any logging applies.
_CHATTER = re.compile(
    r"WARNING: (Using incubator|package sun\.)|Setting (default|Spark) log level|To adjust logging"
    r"|Using Spark's default log4j|Picked up \w+_OPTIONS|\s*$"
)


def sees_only_this_machine(options: CommandOptions) -> bool:
    """Whether a path that is absent here cannot be on Spark's default store either."""
    settings = configured.users_settings(options.master, options.remote)
    has_store = "HADOOP_CONF_DIR" in os.environ or "spark.hadoop.fs.defaultFS" in settings
    return bool(configured.master_cores(settings)) and not (has_store or configured.is_submitted())


def own_cores(options: CommandOptions) -> int | None:
    """The cores of this machine that Spark would work on; None if it would work elsewhere."""
    settings = configured.users_settings(options.master, options.remote)
    if "pyspark.sql" in sys.modules and (
        active := sys.modules["pyspark.sql"].SparkSession.getActiveSession()
    ):
        settings = {"spark.master": getattr(context(active), "master", "")}
    elif configured.is_submitted() and "spark.remote" not in settings:
        settings = _submitted_settings() | (
            {"spark.master": options.master} if options.master else {}
        )
    return configured.master_cores(settings)


@contextlib.contextmanager
def start(
    options: CommandOptions,
    *,
    is_light: bool = False,
    uses_catalog: bool = False,
    meanwhile: Callable[[], None] = lambda: None,
) -> Iterator[SparkSession]:
    """A session that the caller already has is used as it is, and left running.

    `is_light` says that the JVM will have little to do, so that only its start-up counts.
    `meanwhile` runs beside that start-up, and nothing may depend on it.
    """
    require("pyspark", "spark")
    active = SparkSession.getActiveSession()
    if options.master and options.remote:
        raise DTreeError("--master and --remote exclude each other.", "Give one.")
    if active:
        yield active
        return
    with thread_pool(1) as background:
        background.submit(meanwhile)
        spark = _start(options, is_light, uses_catalog)
        try:
            interrupts.listen()
            yield spark
        finally:
            spark.stop()


def _start(options: CommandOptions, is_light: bool, uses_catalog: bool) -> SparkSession:
    users = configured.users_settings(options.master, options.remote)
    builder = SparkSession.builder
    if options.master:
        builder = builder.master(options.master)
    try:
        if "spark.remote" in users and not options.master:
            return _with_package(builder.remote(users["spark.remote"]).getOrCreate())
        if configured.is_submitted():
            return builder.config(
                map={**defaults(_submitted_settings(), uses_catalog)}
            ).getOrCreate()
        _require_java()
        with tempfile.TemporaryDirectory() as folder, _without_chatter():
            ours = defaults(users, uses_catalog) | launch_defaults(users, Path(folder), is_light)
            return builder.config(map={**ours}).getOrCreate()
    except ImportError as error:
        raise DTreeError(
            f"Spark lacks a package ({error}).", "Install it: pip install 'pyspark[connect]'"
        ) from None
    except DTreeError:
        raise
    except Exception as error:
        reason = re.findall(r"(?:Exception|Error): (.*)", str(error)) or [str(error)]
        raise DTreeError(
            f"Spark did not start: {reason[0].strip().rstrip('.')}.",
            "Check --master, Spark's configuration, and that `java -version` says 17 or later.",
        ) from None


def _with_package(spark: SparkSession) -> SparkSession:
    """Send this package to a Spark Connect server, which has no --py-files."""
    package = Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        archive = str(package.parent)
        if package.is_dir():
            archive = shutil.make_archive(f"{folder}/{package.name}", "zip", archive, package.name)
        spark.addArtifacts(archive, pyfile=True)
    return spark


def _submitted_settings() -> dict[str, str]:
    """The settings of the JVM that spark-submit started."""
    SparkContext._ensure_initialized()
    return dict(SparkConf().getAll())


def defaults(users: dict[str, str], uses_catalog: bool) -> dict[str, str]:
    """Settings for any session, where the user has made none."""
    settings = {
        "spark.app.name": "dtree-spark",
        "spark.ui.showConsoleProgress": "false",
        "spark.executorEnv.PYTHONWARNINGS": f"ignore:{configured.PANDAS_WARNING}",
    }
    if not configured.has_logging(users):
        # A failure comes as an exception, but only a warning says that a cluster has no room.
        settings["spark.log.level"] = "FATAL" if configured.master_cores(users) else "WARN"
    if uses_catalog and any(configured.spark_home().glob("jars/spark-hive_*")):
        settings["spark.sql.catalogImplementation"] = "hive"  # the other forgets its tables
    return {key: value for key, value in settings.items() if key not in users}


def launch_defaults(users: dict[str, str], folder: Path, is_light: bool) -> dict[str, str]:
    """Settings for a JVM that the command starts, where the user has made none."""
    settings: dict[str, str] = {}
    java_options = []
    if not configured.has_logging(users):
        logging = folder / "log4j2.properties"  # a copy, since the package may be zipped
        logging.write_bytes(pkgutil.get_data(__package__, logging.name) or b"")
        java_options.append(f"-Dlog4j2.configurationFile={logging.as_uri()}")
    if configured.master_cores(users):
        if "spark.pyspark.python" not in users:
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        if not users.keys() & {"spark.driver.host", "spark.driver.bindAddress"}:
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        settings |= {
            "spark.master": "local[*]",
            "spark.ui.enabled": "false",
            "spark.driver.memory": f"{_heap_megabytes()}m",
            "spark.driver.maxResultSize": "0",
            "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        }
        if not re.search(r"Use\w+GC", str(users) + os.environ.get("JAVA_TOOL_OPTIONS", "")):
            java_options.append("-XX:+UseParallelGC")  # a batch job wants throughput
        if is_light:
            java_options.append("-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m")
    # Spark puts these before the user's extraJavaOptions, which therefore win.
    settings["spark.driver.defaultJavaOptions"] = " ".join(java_options)
    return {key: value for key, value in settings.items() if key not in users}


def _heap_megabytes() -> int:
    """A third of the memory, since Python's workers share the machine. The JVM grows into it."""
    memory = 12 << 30
    with contextlib.suppress(AttributeError, ValueError, OSError):
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(1024, (memory >> 20) // 3)


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if shutil.which("java", path=os.path.join(home, "bin") if home else None):
        return
    if home:
        raise DTreeError(
            f"JAVA_HOME is {home}, which holds no Java.", "Point it at Java 17 or later."
        )
    if not (configured.conf_folder() / "spark-env.sh").exists():  # which may set JAVA_HOME
        raise DTreeError(
            "Spark needs Java 17 or later.",
            "Install it, for example with `apt install openjdk-17-jre-headless` or `brew install "
            "openjdk@17`.",
        )


@contextlib.contextmanager
def _without_chatter() -> Iterator[None]:
    """A JVM started meanwhile writes to standard error through a filter, for all of its life."""

    def relay(source: int, console: int) -> None:
        with open(source, "rb") as lines, open(console, "wb", buffering=0) as out:
            for line in lines:
                is_chatter = _CHATTER.match(line.decode("utf-8", "replace"))
                if not is_chatter and not interrupts.happened.is_set():
                    out.write(line)

    sys.stderr.flush()
    (source, sink), original = os.pipe(), os.dup(2)
    threading.Thread(target=relay, args=(source, os.dup(2)), daemon=True).start()
    os.dup2(sink, 2)
    os.close(sink)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
