"""Spark's own servers on loopback, from the pyspark package, and clients in other processes."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import venv
import zipfile
from pathlib import Path

from tests.jvm import JARS, QUICK_JVM, SPARK_HOME

ROOT = Path(__file__).resolve().parents[2]


class Site:
    """A folder, and a Spark configuration that keeps everything in it and on loopback."""

    libraries = (sysconfig.get_path("purelib"),)

    def __init__(self, folder, settings=()):
        self.folder = folder
        for name in ("conf", "viewfs"):
            (folder / name).mkdir()
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.master.rest.enabled": "false",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.local.dir": folder / "scratch",
            "spark.sql.warehouse.dir": folder / "warehouse",
            "spark.sql.shuffle.partitions": 2,
            "spark.driver.extraClassPath": JARS,
            "spark.executor.extraClassPath": JARS,
            "spark.driver.defaultJavaOptions": QUICK_JVM,
            "spark.executor.defaultJavaOptions": QUICK_JVM,
            "spark.hadoop.fs.viewfs.mounttable.test.link./data": (folder / "viewfs").as_uri(),
            **dict(settings),
        }
        lines = [f"{name} {value}\n" for name, value in settings.items()]
        (folder / "conf/spark-defaults.conf").write_text("".join(lines))
        inherited = ("SPARK_", "PYSPARK_", "PYTHONPATH", "HADOOP_", "MASTER", "PYTEST_")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(inherited)} | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "SPARK_HOME": str(SPARK_HOME),
            "SPARK_CONF_DIR": str(folder / "conf"),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_DAEMON_CLASSPATH": JARS,
            "SPARK_DAEMON_JAVA_OPTS": QUICK_JVM,
            "PYSPARK_DRIVER_PYTHON": sys.executable,
            "PYSPARK_PYTHON": str(self.python("libraries", *self.libraries)),
        }

    def python(self, name, *paths):
        """A Python that finds what is in `paths`. An editable install, as ours is, is not."""
        venv.create(self.folder / name, symlinks=True)
        (packages,) = (self.folder / name).glob("lib/*/site-packages")
        (packages / "paths.pth").write_text("\n".join(paths))
        return self.folder / name / "bin/python"

    @contextlib.contextmanager
    def started(self, name, *command, **variables):
        """A process whose output goes to NAME.log. Afterwards it is ended, with its children."""
        with open(self.folder / f"{name}.log", "w") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=self.environment | {key: str(value) for key, value in variables.items()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def run(self, *command, status=0, **variables):
        with self.started("client", *command, **variables) as process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(600)
            assert process.returncode == status, self.log("client")
        return self.log("client")

    def run_tests(self, name, **variables):
        """A process has one kind of session, so the tests in inside/ get processes of their own."""
        path = Path(__file__).parent / "inside" / name
        options = "-q", "--tb=short", "--durations=10", "--basetemp", self.folder / "tests"
        print(self.run(sys.executable, "-m", "pytest", path, *options, **variables))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def wait_for(self, name, text):
        wait_until(lambda: text in self.log(name), lambda: self.log(name))


def wait_until(condition, report=str):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, report()
        time.sleep(0.1)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def standalone_cluster(site):
    """A master and two workers, on two addresses, since Spark speculates only across hosts."""
    port = free_port()
    url = f"spark://127.0.0.1:{port}"
    path = os.pathsep.join([str(site.python("bare").parent), os.environ["PATH"]])

    def daemon(name, kind, host, *arguments):
        main = SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}"
        options = "--host", host, "--webui-port", 0
        return site.started(name, *main, *options, *arguments, SPARK_LOCAL_IP=host, PATH=path)

    with contextlib.ExitStack() as running:
        running.enter_context(daemon("master", "Master", "127.0.0.1", "--port", port))
        site.wait_for("master", "ALIVE")
        workers = {f"worker{number}": f"127.0.0.{number}" for number in (1, 2)}
        for name, host in workers.items():
            resources = "--cores", 1, "--memory", "1g", "--work-dir", site.folder / name
            running.enter_context(daemon(name, "Worker", host, *resources, url))
        for name in workers:
            site.wait_for(name, "Successfully registered")
        yield url


@contextlib.contextmanager
def connect_server(site, master, **variables):
    port = free_port()
    command = (
        *(SPARK_HOME / "bin/spark-submit", "--master", master),
        *("--conf", f"spark.connect.grpc.binding.port={port}"),
        *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"),
    )
    with site.started("server", *command, **variables):
        site.wait_for("server", "Spark Connect server started")
        yield f"sc://127.0.0.1:{port}"


def zipped_package(folder):
    archive = folder / "dtree_spark.zip"
    subprocess.run(
        [sys.executable, "-m", "zipfile", "-c", archive, ROOT / "dtree_spark"], check=True
    )
    with zipfile.PyZipFile(archive, "a") as zipped:  # or each new worker would compile the source
        zipped.writepy(ROOT / "dtree_spark")
    return str(archive)
