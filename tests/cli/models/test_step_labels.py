"""A label for each step or pixel, and the padding that the loss and the metrics skip."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exported import Exported
from harness import lockstep, refusal, report, sets
from PIL import Image
from shops import auc, predicted, validation_metrics
from tags import EMBEDDING, INDICES, STEPS, TAGS, WORDS, sentences, tagging_job, write_sentences

LATER = sentences(100, 2)
KEPT = LATER["words"] > 0
IGNORING = {"cross_entropy": {"class_indices": True, "ignore_class": -100}}


def train(job):
    """Returns the metrics, on which validation and `evaluate` must agree."""
    metrics = validation_metrics(report("train", job, "-o", "model"))
    assert report("evaluate", "model", "more-tags.parquet")["metrics"] == pytest.approx(metrics)
    Exported("model").assert_agrees("more-tags.parquet")
    return metrics


def entropy(probabilities):
    shares = probabilities.reshape(-1, STEPS, TAGS)
    return -np.log(np.take_along_axis(shares, LATER["tags"][..., None], 2)[..., 0])


def test_classes_are_measured_over_the_steps_that_are_no_padding():
    metrics = train(tagging_job(metrics=["accuracy", "recall", {"top_k_accuracy": {"k": 2}}]))
    columns = predicted("more-tags.parquet", "--probabilities")
    shares = columns["probability"].reshape(-1, STEPS, TAGS)
    assert (columns["prediction"] == shares.argmax(2)).all()
    right, tags = (columns["prediction"] == LATER["tags"])[KEPT], LATER["tags"][KEPT]
    assert metrics["loss"] == pytest.approx(entropy(shares)[KEPT].mean(), rel=1e-4)
    assert metrics["accuracy"] == pytest.approx(right.mean())
    assert metrics["top_k_accuracy"] >= metrics["accuracy"] > 0.9
    assert metrics["recall"] == pytest.approx(np.mean([right[tags == i].mean() for i in range(4)]))
    classes = report("evaluate", "model", "more-tags.parquet")["classes"]
    assert [each["rows"] for each in classes] == list(np.bincount(tags))
    shown = lockstep("check", "tags.yaml").stdout
    assert "[6], ids below 12" in shown and "an array [6], each a class from 0 to 3" in shown


def test_numbers_are_too():
    metrics = train(tagging_job(1, "amounts", loss="mse", metrics=["mae", "mse", "r2"]))
    errors = (predicted("more-tags.parquet")["prediction"] - LATER["amounts"])[KEPT]
    mse = (errors**2).mean()
    expected = [np.abs(errors).mean(), mse, 1 - mse / LATER["amounts"][KEPT].var()]
    assert [metrics[name] for name in ("mae", "mse", "r2")] == pytest.approx(expected, rel=1e-4)


def test_and_so_is_a_yes_or_no():
    loss = {"binary_cross_entropy": {"soft_labels": True}}
    metrics = train(tagging_job(1, "odd", loss=loss, metrics=["auc", "accuracy"], epochs=1))
    ours, odd = predicted("more-tags.parquet")["prediction"][KEPT], LATER["odd"][KEPT] == 1
    assert metrics["accuracy"] == pytest.approx(((ours > 0.5) == odd).mean())
    assert metrics["auc"] == pytest.approx(auc(odd, ours))


def test_an_ignored_class_does_what_a_mask_does():
    head = {"dense": {"units": TAGS}}
    unmasked = {"embedding": {"input_dim": WORDS, "output_dim": 8}}
    masked = report("train", tagging_job(model=[EMBEDDING, head], metrics="accuracy"))
    job = tagging_job(label="voided", model=[unmasked, head], metrics="accuracy", loss=IGNORING)
    ignoring = report("train", job, "--fresh")
    assert (ignoring["digest"], ignoring["metrics"]) == (masked["digest"], masked["metrics"])
    assert report("train", tagging_job(model=[unmasked, head]), "--fresh")["metrics"]["loss"] > 0.5


def test_beside_another_output_and_with_rows_that_lack_their_tags():
    job = tagging_job(
        model=[
            EMBEDDING | {"name": "vectors"},
            {"name": "tags", "dense": {"units": TAGS}},
            {"input": "vectors", "global_average_pooling1d": {}},
            {"name": "length", "dense": {"units": 1}},
        ],
        outputs=[
            {"input": "tags", "label": "tags", "loss": INDICES, "loss_weight": 3},
            {"input": "length", "label": "length", "loss": "mse"},
        ],
    )
    tags = [None if row % 4 == 0 else each for row, each in enumerate(LATER["tags"])]
    write_sentences("more-tags.parquet", LATER | {"tags": tags})
    metrics = train(job)
    pq.write_table(pq.read_table("more-tags.parquet").select(["words"]), "words.parquet")
    losses = entropy(predicted("words.parquet", "--probabilities")["probability_tags"])
    counted = KEPT & (np.arange(len(KEPT)) % 4 > 0)[:, None]
    assert metrics["tags_loss"] == pytest.approx(losses[counted].mean(), rel=1e-4)
    assert metrics["loss"] == pytest.approx(
        3 * 0.75 * metrics["tags_loss"] + metrics["length_loss"]
    )


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, "png")
    return file.getvalue()


def test_a_class_for_each_pixel_of_an_image():
    regions = np.random.default_rng(0).integers(0, 3, (64, 4, 5))
    outlined = np.where(np.arange(5) == 0, 255, regions)
    table = {"photo": [png(100 * each) for each in regions], "regions": list(map(png, outlined))}
    pq.write_table(pa.table(table), "photos.parquet")
    job = tagging_job(
        data={"train": "photos.parquet", "label": "regions", "divide_by": 100},
        model=[
            {"conv2d": {"filters": 8, "kernel_size": 1, "activation": "tanh"}},
            {"conv2d": {"filters": 3, "kernel_size": 1}},
        ],
        loss={"cross_entropy": {"class_indices": True, "ignore_class": 255}},
        metrics="accuracy",
        epochs=30,
    )
    assert report("train", job, "-o", "model")["metrics"]["accuracy"] == pytest.approx(1)
    exported = Exported("model")
    indices, _ = exported.run({"photo": 100 * regions[..., None].astype(np.float32)})
    assert (indices == regions)[:, :, 1:].all()


def test_a_model_goes_on_from_its_file_with_another_ignored_class():
    first = report("train", tagging_job(), "-o", "first")
    job = tagging_job(label="voided", loss=IGNORING, init_from="first")
    assert report("train", job, "--fresh")["metrics"]["val_loss"] < first["metrics"]["val_loss"]
    soft = {"cross_entropy": {"soft_labels": True}}
    assert "with class_indices" in refusal("check", tagging_job(loss=soft, init_from="first"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"loss": "cross_entropy"}, "class_indices: true"),
        ({"units": 3}, 'column "tags": has the class 3, but the model\'s are 0 to 2'),
        ({"label": "voided"}, "has the class -100"),
        ({"label": "amounts"}, "class_indices are whole numbers"),
        ({"label": "length"}, "is for an array of labels"),
        ({"label": ["tags", "odd"]}, "one column of arrays"),
        ({"units": 1}, "needs one for each class"),
        ({"model": [EMBEDDING, {"lstm": {"units": 4}}]}, "[4], but a row has 6 class_indices"),
        ({"loss": {"binary_cross_entropy": {"class_indices": True}}}, "set soft_labels: true"),
        ({"loss": {"focal": {"class_indices": True, "soft_labels": True}}}, "keep one"),
        ({"loss": {"cross_entropy": {"ignore_class": 0}}}, "is for an array of class_indices"),
        ({"metrics": "auc"}, "auc needs one score for each step"),
    ],
)
def test_mistakes(keys, message):
    assert message in refusal("train", tagging_job(**keys))


def test_labels_that_are_all_padding():
    job = tagging_job()
    report("train", job, "-o", "model")
    write_sentences("empty.parquet", LATER | {"words": np.zeros_like(LATER["words"])})
    for place, command in {
        "data.label": ["train", job, "--fresh", *sets(data__train="empty.parquet")],
        "data.validation": ["train", job, "--fresh", *sets(data__validation="empty.parquet")],
        "the data": ["evaluate", "model", "empty.parquet"],
    }.items():
        assert f"{place}: every label is masked or ignored" in refusal(*command)


def test_labels_that_are_padded_with_nulls():
    job = tagging_job()
    write_sentences("tags.parquet", LATER | {"tags": np.where(KEPT, LATER["tags"], np.nan)})
    assert "pad with a number such as -1" in refusal("check", job)
