"""Fine-tuning of real checkpoints. It takes too long for CI, so `./dev pretrained` runs it."""

import pytest
import timm
import torch
import transformers
from fine_tuning import (
    assert_close,
    assert_image_steps_follow,
    assert_outputs_match,
    assert_text_steps_follow,
    image_job,
    photo_paths,
    probabilities,
    text_job,
)
from harness import predictions, report, sets, write_csv
from measuring import peak_mib
from photos import write_classes
from PIL import Image

TEXT_MODELS = [
    "google-bert/bert-base-uncased",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/xlm-roberta-base",
]
RESNETS = ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"]
# Deep networks magnify rounding. At this rate, PyTorch's own five steps in float32 and in float64
# end 2e-4 apart for resnet18, and 2e-3 for resnet50.
RATE = 1e-4


@pytest.mark.parametrize("model", TEXT_MODELS)
def test_ids_and_outputs_of_a_text_model(model):
    assert_outputs_match(model)
    assert_outputs_match(model, pairs=True)


@pytest.mark.parametrize("model", TEXT_MODELS)
def test_five_steps_of_a_text_model(model):
    assert_text_steps_follow(model, RATE, drift=1e-3)


@pytest.mark.parametrize(("model", "drift"), [(RESNETS[0], 1e-3), (RESNETS[1], 5e-3)])
def test_outputs_and_five_steps_of_a_resnet(model, drift):
    write_classes("photos", 6)
    module = timm.create_model(f"hf-hub:{model}", pretrained=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    pixels = torch.stack([prepare(Image.open(path)) for path in photo_paths()])
    assert_image_steps_follow(model, module, pixels, RATE, drift)


@pytest.mark.parametrize(
    "model",
    [RESNETS[0], "resnet26t", "resnet50c", "resnet50d", "wide_resnet50_2", "resnext50_32x4d"],
)
def test_an_image_classifier_in_a_pipeline(model):
    """All but the first are small and random, and timm itself saves them."""
    if "/" not in model:
        sizes = {"layers": [1, 2, 1, 1], "channels": [16, 32, 48, 64]}
        module = timm.create_model(model, zero_init_last=False, **sizes)
        timm.models._hub.save_for_hf(module, model, model_args=sizes, safe_serialization=True)
    report("train", *image_job(model, image={"size": 96}))
    written = report("export", "tuned.safetensors", "--format", "transformers", "-o", "exported")
    pipeline = transformers.pipeline(written["task"], "exported", device="cpu")
    results = pipeline([Image.open(path) for path in photo_paths()])
    scores = [[score for _, score in sorted((x["label"], x["score"]) for x in r)] for r in results]
    assert_close(probabilities("tuned.safetensors", "photos"), scores)


@pytest.mark.parametrize(
    ("job", "floor", "data", "label"),
    [
        ("banking-tuned", 0.905, "banking77/test.csv", "category"),
        ("flowers", 0.8, "flowers/test", "label"),
    ],
)
def test_a_shared_job(shared, job, floor, data, label):
    accuracy = report("train", shared / "jobs" / f"{job}.yaml")["metrics"]["val_accuracy"]
    print(f"{job}: val_accuracy {accuracy:.4f}")
    assert accuracy >= floor
    rows = predictions(f"{job}.safetensors", shared / "data" / data, HF_HUB_CACHE="empty")
    right = sum(row["prediction"] == row[label] for row in rows)
    assert right / len(rows) == pytest.approx(accuracy)


def test_bert_base_under_4_gib(cluster):
    job = [*text_job(TEXT_MODELS[0], text={"length": 128}), "-o", "out"]
    rows = [[f"row {row} " * 70, "", "abc"[row % 3], 0] for row in range(64)]
    write_csv("texts.csv", rows, ["text", "other", "mood", "stars"])
    job += sets(batch_size=32, lanes="", epochs=1, optimizer="{adamw: {learning_rate: 0.00005}}")
    free = report("train", *job)
    cluster.add_workers(1, "--max-memory", "4GiB", threads=2)
    capped = cluster.report("submit", *job)
    peak = max(peak_mib(process.pid) for process in cluster.processes)
    print(f"the largest daemon took {peak:,.0f} MiB")
    assert peak <= 4096
    assert capped["digest"] == free["digest"]
