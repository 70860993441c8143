"""A Spark Connect server whose Python lacks the package, and a client in another process."""

import sys

import pytest

from tests.cluster.services import Site, connect_server

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs bash")]


def test_a_client_trains_scores_saves_and_loads(tmp_path):
    site = Site(tmp_path)
    with connect_server(site, "local[2]") as url:
        site.run_tests("connect.py", TEST_SERVER=url)


def test_a_restricted_platform(tmp_path):
    site = Site(tmp_path, {"spark.python.worker.reuse": "false"})
    (tmp_path / "temporary").mkdir()
    # Every task compiles its kernels, so they are not optimised.
    with connect_server(site, "local[2,2]", TMPDIR=tmp_path / "temporary", NUMBA_OPT=0) as url:
        site.run_tests("restricted.py", TEST_SERVER=url, TEST_TEMPORARY=tmp_path / "temporary")
