"""Ray looks for cloud services when it starts, so it runs in a network namespace that has only loopback."""

import os
import subprocess
import sys

import pytest
from support import ROOT, model_file


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has network namespaces")
def test_steps_give_what_one_process_does():
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    scenario = [sys.executable, ROOT / "tests" / "ray_scenario.py", model_file("bert")]
    done = subprocess.run(
        [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *scenario],
        env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    assert "all steps agree" in done.stdout, done.stderr[-4000:]
