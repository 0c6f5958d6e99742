"""`mirror=` for this machine's runs."""

import shutil
from pathlib import Path

import pytest
from harness import kill_with_descendants, wait_for
from object_store import ObjectStore
from python_cases import run_script, start_script

import lockstep

KEYS = {"epochs": 2000, "checkpoint": {"every_steps": 1000}}
DRIVER = f"""
import lockstep, pandas
rows = pandas.read_csv("../sales.csv")
run = lockstep.fit("../price.yaml", rows, mirror="s3://data/runs", progress=False, **{KEYS})
run.result()
"""
NEW_DRIVER = """
import lockstep
run = lockstep.attach("price", mirror="s3://data/runs", progress=False)
print(run.state, run.steps, run.resume().result().digest)
"""


def test_a_new_driver_ends_on_the_digest_of_one_that_was_killed(fit, tmp_path_factory, monkeypatch):
    expected = fit("price.yaml", **KEYS).result().digest
    Path("driver").mkdir()
    with ObjectStore(tmp_path_factory.mktemp("s3")) as store:
        monkeypatch.setenv("AWS_ENDPOINT_URL", store.settings["AWS_ENDPOINT_URL"])
        with monkeypatch.context() as patch:
            # Training blocks there, so the run cannot end before its driver does. The worker's
            # other threads still send the last checkpoint, which a frozen process might not.
            patch.setenv("LOCKSTEP_TEST_FAULT", "block@step=9500")
            driver = start_script(DRIVER, cwd="driver")
        with driver:
            try:
                wait_for(lambda: "-step-9000-" in store.newest_index("runs"))
            finally:
                kill_with_descendants(driver.pid)
        shutil.rmtree("driver")
        Path("sales.csv").unlink()
        assert run_script(NEW_DRIVER)[0].split() == ["paused", "9000", expected]


def test_it_is_for_this_machine_alone(folder):
    run = lockstep.fit("price.yaml", mirror="copies", progress=False, threads=1)
    run.result()
    assert f"mirror='{folder}/copies'" in repr(run)
    assert [each.id for each in lockstep.runs(mirror="copies")] == [run.id]
    with pytest.raises(lockstep.BadInputError, match=r"start the coordinator at .* with --mirror"):
        lockstep.fit("price.yaml", coordinator="127.0.0.1:1", mirror="copies")


def test_a_folder_s_own_runs_are_not_taken_for_those_of_a_mirror(capsys):
    script = """
        import lockstep
        lockstep.fit("price.yaml", state="first", mirror="copies/", steps_per_epoch=10**9).pause()
    """
    run_script(script)
    lockstep.fit("sold.yaml", progress=False).result()
    with pytest.raises(lockstep.BadInputError, match="has runs of its own; give state= a new"):
        lockstep.attach("run-1", mirror="copies")
    with pytest.raises(lockstep.BadInputError, match="there is no folder copys"):
        lockstep.runs(state="second", mirror="copys")
    assert not [*Path().glob("copys"), *Path().glob("copies/aside-*")]

    assert lockstep.attach("run-1", state="first", mirror="copies").name == "price"
    lockstep.fit("price.yaml", state="first", mirror="copies", progress=False).result()
    assert "run-2 starts from the beginning, while run-1 of" in capsys.readouterr().err
