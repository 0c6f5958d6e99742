"""A journal that may have lost records sweeps nothing, and `rebuild` gets the runs back."""

import shutil
from pathlib import Path

import pytest
from harness import ROOT, assert_same_result, lockstep, refusal, report, sets, unbroken

STATE = Path(".lockstep")
JOURNAL = STATE / "journal"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*")}


def edit(pattern, change):
    path = max(JOURNAL.glob(pattern))
    path.write_bytes(change(path.read_bytes()))


def delete_logs():
    for path in Path().rglob("*.log"):
        path.unlink()


def put_back_older_journal():
    shutil.rmtree(JOURNAL)
    shutil.copytree("older", JOURNAL)


DAMAGE = {
    "deleted log": delete_logs,
    "emptied log": lambda: edit("*.log", lambda _: b""),
    "cut log": lambda: edit("*.log", lambda data: data[: len(data) // 2]),
    "zeroed record": lambda: edit("*.log", lambda data: data[:-20] + bytes(20)),
    "cut manifest": lambda: edit("MANIFEST-*", lambda data: data[: len(data) // 2]),
    "no journal": lambda: shutil.rmtree(JOURNAL),
    "older journal": put_back_older_journal,
}


def assert_refused_and_untouched():
    before = contents(STATE / "checkpoints"), contents(JOURNAL)
    assert "`lockstep rebuild --state .lockstep`" in lockstep("runs", code=1).stderr
    assert (contents(STATE / "checkpoints"), contents(JOURNAL)) == before


def summary(run):
    return [run[key] for key in ("run", "name", "state", "digest", "metrics", "settings")]


@pytest.mark.parametrize("receipt", [True, False], ids=["receipt", "no receipt"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_and_rebuilt(damage, receipt):
    first = report("train", "price.yaml")
    shutil.copytree(JOURNAL, "older")
    second = report("train", "sold.yaml", *sets(checkpoint__every_steps=20))
    files = contents(STATE / "checkpoints")
    if not receipt:
        (STATE / "receipt").unlink(missing_ok=True)
    DAMAGE[damage]()
    assert_refused_and_untouched()

    assert [summary(run) for run in report("rebuild")["runs"]] == [summary(first), summary(second)]
    assert contents(STATE / "checkpoints") == files
    again = report("train", "sold.yaml")
    assert again["run"] == "run-2"
    assert_same_result(again, second)


def test_one_lost_record_is_noticed_though_no_file_shows_it():
    report("train", "sold.yaml")
    edit("*.log", lambda data: data[:-1])
    assert_refused_and_untouched()
    assert report("rebuild")["runs"][0]["state"] == "succeeded"


@pytest.mark.parametrize("size", [0, 100, 350])
def test_a_released_folder_with_a_cut_manifest_gets_all_its_runs_back(size):
    for copy in (STATE, "intact"):
        shutil.copytree(ROOT / "tests" / "samples" / "v1" / "state", copy)
    edit("MANIFEST-*", lambda data: data[:size])
    assert_refused_and_untouched()
    expected = [summary(run) for run in report("runs", "--state", "intact")["runs"]]
    for run in expected:
        run[2] = "paused" if run[2] in ("queued", "waiting") else run[2]
    assert [summary(run) for run in report("rebuild")["runs"]] == expected


def test_a_rebuilt_run_goes_on_from_its_last_sound_checkpoint_and_no_file_is_lost():
    run = report("train", "sold.yaml", *sets(checkpoint__every_steps=20))
    last = STATE / "checkpoints" / run["checkpoints"][-1]["file"]
    last.write_text("damaged")
    (STATE / "checkpoints" / "upload-0123").write_text("rows")
    delete_logs()
    account = lockstep("rebuild").stderr
    assert "run-1 (sold): paused, with 2 checkpoints" in account
    assert last.name in account
    assert (STATE / "salvage" / "1" / "upload-0123").read_text() == "rows"
    assert report("inspect", "run-1")["steps"] == 40
    assert_same_result(
        report("resume", "run-1", "--epochs", 4), unbroken("sold.yaml", *sets(epochs=4))
    )
    assert last.read_text() == "damaged"


def test_a_rebuilt_run_finds_its_upload(cluster):
    expected = unbroken("sold.yaml", *sets(epochs=4))
    cluster.add_workers(1)
    cluster.command("submit", "sold.yaml", "--upload", "--wait")
    assert "another coordinator" in lockstep("rebuild", "--state", cluster.state, code=1).stderr
    cluster.coordinator.kill()
    cluster.coordinator.wait()
    shutil.rmtree(cluster.state / "journal")
    Path("sales.csv").unlink()
    lockstep("rebuild", "--state", cluster.state)
    cluster.start_coordinator()
    assert_same_result(cluster.report("resume", "run-1", "--epochs", 4, "--wait"), expected)


def test_a_sound_journal_is_not_rebuilt():
    assert "holds no runs" in refusal("rebuild")
    report("train", "sold.yaml")
    before = report("inspect", "run-1")
    assert "is sound" in lockstep("rebuild").stderr
    assert report("inspect", "run-1") == before


@pytest.mark.parametrize(
    "command", [["runs"], ["rebuild"], ["train", "sold.yaml"]], ids=lambda command: command[0]
)
def test_a_projects_own_checkpoints_are_no_state(command):
    for name in ("checkpoints/epoch3.pt", "checkpoints/start-here.pt", "snapshots/best.pt"):
        Path(name).parent.mkdir(0o755, exist_ok=True)
        Path(name).write_text("mine")
    Path("logs").mkdir(0o755)
    before = {path: path.stat().st_mode for path in Path().rglob("*")}
    assert "--state" in refusal(*command, "--state", ".")
    assert {path: path.stat().st_mode for path in Path().rglob("*")} == before


def test_only_its_own_files_are_swept_from_a_state_folder():
    report("train", "sold.yaml")
    (STATE / "snapshots" / "7").mkdir(parents=True)
    own = [STATE / "snapshots/best.pt", STATE / "checkpoints/start-here.pt"]
    for path in own:
        path.touch()
    report("runs")
    assert [path.exists() for path in (*own, STATE / "snapshots/7")] == [True, True, False]


def test_a_backup_copied_over_its_folder_costs_no_checkpoint(cluster):
    run = cluster.submit("sold.yaml")
    cluster.command("backup", "copy")
    cluster.add_workers(1)
    (last,) = cluster.finish(run)["checkpoints"]
    cluster.coordinator.kill()
    cluster.coordinator.wait()
    model = (cluster.state / "checkpoints" / last["file"]).read_bytes()
    shutil.rmtree(cluster.state / "journal")
    shutil.copytree("copy", cluster.state, dirs_exist_ok=True)
    cluster.start_coordinator()
    assert (cluster.state / "salvage" / last["file"]).read_bytes() == model
    assert f"no record of {last['file']}" in (cluster.folder / "coordinator.log").read_text()


def test_a_rebuilt_run_never_trades_init_from_for_random_weights():
    lockstep("train", "sold.yaml", "-o", "base", "--state", "other")
    job = ["sold.yaml", *sets(init_from="base")]
    (last,) = report("train", *job)["checkpoints"]
    file = STATE / "checkpoints" / last["file"]
    delete_logs()
    lockstep("rebuild")
    file.write_text("damaged")
    assert "copy of init_from was lost" in lockstep("resume", "run-1", code=1).stderr
    assert report("inspect", "run-1")["state"] == "failed"


def test_a_run_whose_checkpoints_omit_the_history_keeps_its_progress(cluster):
    plateau = "[reduce_on_plateau: {patience: 2, factor: 0.9, min_delta: 0.1}]"
    job = ["price.yaml", *sets(steps_per_epoch=1, epochs=200, schedule=plateau)]
    victim = cluster.add_victim("block@step=190")
    run = cluster.submit(*job, *sets(checkpoint="{every_epochs: 30, keep: 1}"))
    seen = cluster.wait_until(
        run, lambda seen: 180 in [each["epochs"] for each in seen["checkpoints"]]
    )
    assert [each["epochs"] for each in seen["checkpoints"]] == [120, 180]
    for process in (cluster.coordinator, cluster.workers[victim]):
        process.kill()
        process.wait()
    shutil.rmtree(cluster.state / "journal")
    lockstep("rebuild", "--state", cluster.state)
    assert report("inspect", run, "--state", cluster.state)["steps"] == 120
    done = report("resume", run, "--state", cluster.state)
    assert_same_result(done, unbroken(*job))
    assert [each["epochs"] for each in done["checkpoints"]] == [200]


@pytest.mark.parametrize("keys", [{}, {"early_stopping": "{patience: 99}"}], ids=["", "kept"])
def test_a_checkpoint_with_damaged_training_state_is_not_adopted(keys):
    run = report("train", "sold.yaml", *sets(checkpoint__every_steps=20, optimizer="adam", **keys))
    last = STATE / "checkpoints" / run["checkpoints"][-1]["file"]
    last.write_bytes(last.read_bytes()[:-8] + b"XXXXXXXX")
    delete_logs()
    assert "paused, with 2 checkpoints" in lockstep("rebuild").stderr
    assert_same_result(report("resume", "run-1"), run)
