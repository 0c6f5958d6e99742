"""The streamed path and the shared first pass, on real daemons."""

import gzip
import re
import signal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from daemons import incidents
from harness import assert_same_result, refusal, report, sales, sets, unbroken
from tables import plain_job, table, write_parts


@pytest.fixture
def streamed():
    """160 steps an epoch, in 20 blocks."""
    write_parts(table(sales(10_000)), "parts", 7, row_group_size=300)
    return ["sold.yaml", *sets(data__train="parts", data__stream="true", data__shuffle_rows=400)]


def test_one_digest_on_one_and_three_workers(cluster, streamed):
    assert report("check", *streamed)["streamed"]
    expected = unbroken(*streamed)
    cluster.add_workers(2, "--cache-size", 0)
    cluster.add_workers(1, "--cache-dir", "cache", threads=3)
    run = cluster.finish(cluster.submit(*streamed, *sets(workers=3)))
    assert len(run["workers"]) == 3
    assert_same_result(run, expected)
    assert run["digest"] == "31a6d8b5791180e46d04fd16123d897c"
    assert list(Path("cache").iterdir()) == []


@pytest.mark.parametrize("others", [0, 2])
def test_a_kill_in_the_middle_of_an_epoch(cluster, streamed, others):
    victim = cluster.add_victim("kill@step=237")
    cluster.add_workers(others)
    run = cluster.submit(*streamed, *sets(workers=1 + others, checkpoint__every_steps=33))
    cluster.wait_for_fault(victim)
    cluster.add_workers(1)
    done = cluster.finish(run)
    assert f"worker {victim} died or was cut off, holding" in incidents(done)
    assert_same_result(done, unbroken(*streamed))


@pytest.mark.parametrize(("classes", "noise"), [(10, 1.5), (50, 1), (200, 0.8)])
def test_data_sorted_by_label_trains_as_well_as_shuffled_data(classes, noise):
    random = np.random.default_rng(0)
    centres = random.normal(size=(classes, 12))

    def draw(rows):
        labels = random.integers(0, classes, rows)
        points = centres[labels] + noise * random.normal(size=(rows, 12))
        return pa.table({f"x{i}": points[:, i] for i in range(12)} | {"y": labels})

    shuffled = draw(200_000)
    write_parts(shuffled, "shuffled", 4, row_group_size=2000)
    write_parts(shuffled.sort_by("y"), "sorted", 4, row_group_size=2000)
    pq.write_table(draw(50_000), "later.parquet")
    job = plain_job(
        data="{label: y, validation: later.parquet, stream: true, shuffle_rows: 2048}",
        model=f"[dense: {{units: 32, activation: relu}}, dense: {{units: {classes}}}]",
        loss="cross_entropy",
        metrics="accuracy",
        batch_size=128,
    )
    best, from_sorted = (
        report("train", *job, *sets(data__train=name))["metrics"]["val_accuracy"]
        for name in ("shuffled", "sorted")
    )
    assert 0.6 < best < 0.9
    assert from_sorted == pytest.approx(best, abs=0.01)
    cramped = report("check", *job, *sets(data__train="sorted", data__shuffle_rows=1))
    assert any("sorted by their" in note for note in cramped["notes"]) == (classes > 32)


@pytest.fixture
def long_csv():
    """Some 20 MB, with a title, line breaks in values, and one fraction near its end."""
    notes = np.random.default_rng(0).bytes(3_000_000).hex()
    lines = [f'{i % 97},"{notes[5 * i : 5 * i + 4]}\r\n",{i % 13}\r\n' for i in range(1_200_000)]
    lines[1_100_000] = "0.5,,1\r\n"
    return '\ufeff"Sales\r\nx,note,y\r\n' + "".join(lines)


@pytest.mark.parametrize("name", ["long.csv", "long.csv.gz"])
def test_a_long_csv_is_cut_at_rows(long_csv, name):
    def save(text):
        Path(name).write_bytes(
            gzip.compress(text.encode(), 1) if name.endswith("gz") else text.encode()
        )

    save(long_csv)
    job = plain_job(data__train=name, data__ignore="note", data__csv__skip_rows=1, batch_size=8192)
    x = np.arange(1_200_000) % 97.0
    x[1_100_000] = 0.5
    assert report("check", *job)["features"][0]["mean"] == np.float32(x.mean())
    run = report("train", *job, *sets(data__stream="true"), "--workers", 2)
    assert (run["rows"], run["steps"]) == (1_200_000, 147)

    save(long_csv.replace("0.5,,1", "tbc,,1"))
    assert f'{name}, row 1100003, column "x": "tbc"' in refusal("check", *job)
    save(long_csv.replace("0.5,,1", "0.5,1"))
    assert f"{name}, row 1100003: has 2 values" in refusal("check", *job)


@pytest.fixture
def many_files():
    """Ten tasks in each stage of the first pass."""
    write_parts(table(sales(3200)), "parts", 640)
    return ["sold.yaml", *sets(data__train="parts")]


def tasks_done(cluster, worker):
    log = (cluster.folder / f"{worker}.log").read_text()
    return sum(map(int, re.findall(r"did (\d+) tasks of the first pass", log)))


def test_the_workers_share_the_first_pass(cluster, many_files):
    workers = cluster.add_workers(3)
    assert_same_result(cluster.finish(cluster.submit(*many_files)), unbroken(*many_files))
    shares = [tasks_done(cluster, worker) for worker in workers]
    assert min(shares) > 0
    assert sum(shares) == tasks_done_alone(many_files)


def tasks_done_alone(job):
    unbroken(*job)
    return int(re.findall(r"did (\d+) tasks", Path("unbroken/logs/worker-1.log").read_text())[-1])


@pytest.mark.parametrize("victim_leads", [True, False])
def test_a_worker_dies_in_the_first_pass(cluster, many_files, victim_leads):
    cluster.add_workers(0 if victim_leads else 1)
    victim = cluster.add_victim("kill@scan-task=4")
    cluster.add_workers(1)
    done = cluster.finish(cluster.submit(*many_files))
    assert f"worker {victim} died or was cut off, in the first pass" in incidents(done)
    assert_same_result(done, unbroken(*many_files))


def test_the_first_pass_shows_how_far_it_is(cluster, many_files):
    cluster.add_victim("spin@scan-task=16")
    run = cluster.submit(*many_files)
    cluster.wait_for_fault("w1")
    seen = cluster.wait_until(
        run,
        lambda run: (
            (run["first_pass"] or {}).get("stage") == "counting the rows"
            and run["first_pass"]["share"] > 0
        ),
    )
    assert (seen["state"], seen["first_pass"]["share"] < 1) == ("planning", True)


def damage_truncate(content):
    return content[: len(content) // 2]


def damage_pages(content):
    return content[:40] + bytes(len(content) // 2) + content[40 + len(content) // 2 :]


@pytest.mark.parametrize("damage", [damage_truncate, damage_pages])
def test_a_damaged_file_fails_the_run_by_name_and_the_workers_stay(cluster, streamed, damage):
    part = Path("parts/part-00005.parquet")
    part.write_bytes(damage(part.read_bytes()))
    workers = cluster.add_workers(2)
    assert (
        f"cannot read {part.resolve()} as Parquet"
        in cluster.command("submit", *streamed, "--wait", code=2).stderr
    )
    assert sorted(cluster.attached()) == workers
    assert cluster.finish(cluster.submit("sold.yaml"))["state"] == "succeeded"


def test_a_file_that_changes_in_the_run_stops_it_where_it_can_go_on(cluster, streamed):
    part = Path("parts/part-00005.parquet")
    sound = part.read_bytes()
    (worker,) = cluster.add_workers(1, "--cache-size", 0, LOCKSTEP_TEST_FAULT="spin@step=20")
    run = cluster.submit(*streamed, *sets(epochs=9))
    cluster.wait_for_fault(worker)
    with open(part, "r+b") as file:
        file.write(damage_pages(sound))
    cluster.workers[worker].send_signal(signal.SIGUSR1)
    failed = cluster.wait_until(run, lambda run: run["state"] == "failed")
    assert str(part.resolve()) in failed["reason"]
    assert failed["checkpoints"][-1]["steps"] >= 19

    part.write_bytes(sound)
    cluster.command("resume", run)
    assert_same_result(cluster.finish(run), unbroken(*streamed, *sets(epochs=9)))
