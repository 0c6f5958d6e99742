"""Images on a cluster: one model on any workers, and which files those may read."""

import shutil
from pathlib import Path

import pytest
from harness import assert_same_result, sets, unbroken, write_csv
from photos import PHOTOS, write_classes

JOB = ["photos.yaml", *sets(data__image__augment="[flip, crop, color]", data__validation_split=0.2)]


@pytest.fixture
def photos():
    Path("photos.yaml").write_text(PHOTOS)
    rows = write_classes("photos", 150, ("jpg", "png"))
    write_csv("rows.csv", rows, ["image", "label"])
    return rows


@pytest.mark.parametrize("keys", [[], sets(data__stream=True, data__shuffle_rows=20)])
def test_three_workers_a_kill_and_a_resume_give_one_model(cluster, photos, keys):
    Path("photos/red/cut.png").write_bytes(Path(photos[1][0]).read_bytes()[:60])
    job = [*JOB, *keys, *sets(data__image__on_error="skip")]
    victim = cluster.add_victim("kill@step=7")
    cluster.add_workers(2, threads=3)
    run = cluster.submit(*job, *sets(workers=3))
    cluster.finish(run)
    cluster.wait_for_fault(victim)
    resumed = cluster.report("resume", run, *sets(epochs=3), "--wait")
    assert_same_result(resumed, unbroken(*job, *sets(epochs=3)))


def test_images_are_uploaded_with_their_folder_or_their_table(cluster, photos):
    expected = unbroken(*JOB)
    Path("nothing").mkdir()
    cluster.add_workers(2, "--data-root", "nothing")
    for source in ("photos", "[photos/b*/*, photos/g*, photos/r*]", "rows.csv"):
        train = sets(data__train=source)
        assert_same_result(cluster.report("submit", *JOB, *train, "--upload", "--wait"), expected)

    write_csv("rows.csv", [*photos, ("sales.csv", "red")], ["image", "label"])
    refused = cluster.command("submit", *JOB, *train, "--upload", "--wait", code=2).stderr
    assert "sales.csv was not uploaded" in refused


def test_paths_in_a_column_obey_the_data_roots(cluster, photos, folder):
    cluster.add_workers(1, "--data-root", "photos")
    shutil.copy(photos[0][0], "private.jpg")
    Path("photos/link.jpg").symlink_to(folder / "private.jpg")
    inside = [(path.removeprefix("photos/"), label) for path, label in photos]
    job = ["submit", *JOB, *sets(data__train="photos/rows.csv", data__image__on_error="skip")]
    write_csv("photos/rows.csv", inside, ["image", "label"])
    assert cluster.report(*job, "--wait")["rows"] == 120
    for path in ("../private.jpg", "../absent.jpg", "link.jpg", folder / "private.jpg"):
        write_csv("photos/rows.csv", [*inside, (path, "red")], ["image", "label"])
        assert "outside the data roots" in cluster.command(*job, "--wait", code=2).stderr


def test_a_worker_notices_an_image_that_has_changed(cluster, photos):
    cluster.add_workers(1)
    run = cluster.report("submit", *JOB, *sets(data__train="rows.csv"), "--wait")["run"]
    shutil.copy(photos[2][0], photos[0][0])
    message = cluster.command("resume", run, *sets(epochs=3), "--wait", code=2).stderr
    assert "blue/0.jpg to" in message
    assert "has changed since the run began" in message
