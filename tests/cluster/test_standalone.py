"""A standalone cluster whose workers lack the package, and the commands of docs/clusters.md."""

import re
import sys

import pytest

from dtree_spark import load
from tests.cluster.services import ROOT, Site, standalone_cluster, wait_until
from tests.training import fit, large_table, saved

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs 127.0.0.2 and /proc"),
]
TABLE = large_table(110_000)  # a smaller one would be trained on the driver


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("cluster"))
    TABLE.to_parquet(site.folder / "viewfs/table.parquet")
    site.project = site.folder / "project"
    site.project.mkdir()
    for name in ("dtree_spark", "jobs"):
        (site.project / name).symlink_to(ROOT / name)
    with standalone_cluster(site) as url:
        site.environment |= {
            "CLUSTER": url,
            "DATA": "viewfs://test/data/table.parquet",
            "PEX_ROOT": str(site.folder / "pex"),
        }
        yield site


def documented(heading):
    """The first commands under a heading."""
    page = (ROOT / "docs/clusters.md").read_text()
    return re.search(rf"(?s)# {heading}\n.*?```sh\n(.*?)```", page)[1]


def shell(site, commands, **options):
    return site.run("bash", "-ec", f"cd project\n{commands}", **options)


@pytest.mark.parametrize("heading", ["The package as a zip", "A packed environment"])
def test_the_documented_commands_train_on_the_cluster(site, heading):
    """The Python that the workers find by themselves has no libraries at all."""
    printed = shell(site, documented(heading), MODEL="viewfs://test/data/tree.json")
    model = site.folder / "viewfs/tree.json"
    assert saved(load(model)) == saved(fit(TABLE, prune="auto", maxDepth=6))
    assert "Exception" not in printed
    model.unlink()


def test_a_library_that_executors_lack_gives_one_message(site):
    python = site.python("partial", *site.libraries, "import sys; sys.modules['numba'] = None")
    commands = documented("The package as a zip")
    printed = shell(site, commands, status=2, MODEL="tree.json", PYSPARK_PYTHON=python)
    (message,) = [line for line in printed.splitlines() if "numba" in line]
    assert re.match("dtree-spark: An executor cannot import numba. .* ship", message)
    assert "Traceback" not in printed


def test_faults_change_nothing(site):
    site.run_tests("faults.py")
    wait_until(lambda: not any((site.folder / "scratch").rglob("dtree-spark-fit-*")))


def test_speculation_dynamic_allocation_and_new_workers_change_nothing(site):
    site.run_tests("elastic.py")
