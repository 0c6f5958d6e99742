"""One digest for each layer, loss, optimizer, schedule and kind of column.

New arithmetic needs a new kNumericsVersion, and only then may a digest change. To record them:

    LOCKSTEP_RECORD_DIGESTS=1 pytest tests/cluster/bits/test_golden_digests.py
"""

import json
import os

import pytest
from golden_jobs import GOLDEN, JOBS, copy_data
from job_cases import CHOICES, cases_of
from safetensors import safe_open


@pytest.mark.parametrize("key", CHOICES)
def test_every_case_has_a_job(key):
    assert set(JOBS[key]) == cases_of(CHOICES[key])


def test_each_job_reaches_its_digest(cluster):
    copy_data()
    cluster.add_workers(2)
    digests, features = {}, set()
    for key, jobs in JOBS.items():
        for name, arguments in jobs.items():
            digests[f"{key}: {name}"] = cluster.report("submit", *arguments, "-o", "out")["digest"]
            with safe_open("out", "numpy") as model:
                encoding = json.loads(model.metadata()["model"])["encoding"]
            features.update(*encoding.get("features", []))
    assert features >= cases_of("Feature")

    if os.environ.get("LOCKSTEP_RECORD_DIGESTS"):
        GOLDEN.write_text(json.dumps(digests, indent=2) + "\n")
    assert digests == json.loads(GOLDEN.read_text())
