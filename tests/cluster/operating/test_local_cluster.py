import subprocess
from pathlib import Path

from harness import assert_same_result, report, sets, start, unbroken, wait_for


def test_it_pauses_its_runs_when_its_input_ends_and_they_go_on_without_their_files():
    with start("cluster", "--workers", 2, "--until-eof", stdin=subprocess.PIPE) as cluster:
        address = ["--coordinator", cluster.stdout.readline().strip()]
        assert len(report("workers", *address)["workers"]) == 2
        run = report("submit", "sold.yaml", *sets(epochs=100_000), "--upload", *address)["run"]
        wait_for(lambda: report("inspect", run)["epochs"] > 0)
        cluster.stdin.close()
        assert cluster.wait() == 0
    paused = report("inspect", run)
    assert (paused["state"], paused["steps"] > 0) == ("paused", True)
    epochs = paused["epochs"] + 2
    expected = unbroken("sold.yaml", *sets(epochs=epochs))
    Path("sales.csv").unlink()
    assert_same_result(report("resume", run, "--epochs", epochs), expected)
