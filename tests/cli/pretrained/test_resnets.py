"""The `pretrained` layer on images, with small random ResNets in timm's layout."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from exported import Exported
from fine_tuning import (
    assert_close,
    assert_image_steps_follow,
    image_job,
    layer_values,
    pixels_for,
    predicted,
    probabilities,
    untrained,
)
from harness import lockstep, refusal, report, sets
from photos import write_classes
from safetensors.numpy import load_file
from safetensors.torch import load_file as load_tensors
from safetensors.torch import save_file
from small_models import PIXELS, RESNETS, ResNet, resnet
from texts import tiny_encoder


@pytest.fixture(autouse=True)
def photos(folder):
    write_classes("photos", 6)


@pytest.mark.parametrize("kind", RESNETS)
def test_outputs_and_five_steps_follow_pytorch(kind):
    assert_image_steps_follow(*resnet(kind), pixels_for(PIXELS))


def test_statistics_that_are_updated():
    assert_image_steps_follow(*resnet(), pixels_for(PIXELS), update_statistics=True)


def test_the_jobs_size_and_the_other_poolings():
    folder, module = resnet("resnet50d")
    maps = module.forward_features(pixels_for(PIXELS, [45, 99]))
    image = {"size": [45, 99]}
    job = image_job(folder, image=image, pooling="max", normalize=True)
    expected = torch.nn.functional.normalize(maps.amax((2, 3)))
    assert_close(layer_values(untrained(job), "photos"), expected)
    job = image_job(folder, [{"flatten": {}}, {"dense": {"units": 3}}], image, pooling="none")
    assert_close(layer_values(untrained(job), "photos"), maps.permute(0, 2, 3, 1))


@pytest.mark.parametrize("update", [False, True])
def test_only_the_last_blocks_change(update):
    job = image_job(resnet()[0], trainable=2)
    before = load_file(untrained(job))
    report("train", *image_job("resnet18", trainable=2, update_statistics=update))
    after = load_file("tuned.safetensors")
    changed = [name.split("/") for name in before if (before[name] != after[name]).any()]
    assert {name[1] for name in changed if name[0] == "pretrained"} == {"block_3", "block_4"}
    assert any(name[-1] == "moving_mean" for name in changed) == update


def test_reports_name_the_model():
    job = image_job(resnet()[0])
    assert "for resnet18" in lockstep("check", *job).stdout
    assert "for resnet18" in lockstep("inspect", untrained(job)).stdout


def test_onnx():
    model = untrained(image_job(resnet("resnext50_32x4d")[0]))
    pixels = np.array(predicted(model, "photos", "--encoded")["encoded"], np.float32)
    exported = Exported(model)
    (port,) = exported.report["inputs"]
    _, theirs = exported.run({port["name"]: 255 * pixels.reshape(-1, *port["shape"][1:])})
    assert_close(probabilities(model, "photos"), theirs, 1e-5)


@pytest.mark.parametrize("kind", ["resnet18", "resnet50d"])
def test_an_export_has_timms_layout(kind):
    report("train", *image_job(resnet(kind)[0], image={"size": 40}))
    written = report("export", "tuned.safetensors", "--format", "transformers", "-o", "exported")
    assert written["task"] == "image-classification"
    config = json.loads(Path("exported/config.json").read_text())
    assert config["label_names"] == ["blue", "green", "red"]
    module = ResNet(config["architecture"], config["num_classes"]).eval()
    module.load_state_dict(load_tensors("exported/model.safetensors"))
    expected = module(pixels_for(config["pretrained_cfg"])).softmax(1)
    assert_close(probabilities("tuned.safetensors", "photos"), expected, 1e-5)
    assert_close(
        layer_values(untrained(image_job("exported")), "photos"),
        layer_values("tuned.safetensors", "photos"),
        0,
    )


@pytest.mark.parametrize("architecture", ["efficientnet_b0", "seresnet50", "resnetblur50"])
def test_another_architecture_is_refused_with_the_way_in(architecture):
    message = refusal("train", *image_job(resnet(architecture=architecture)[0]))
    assert f'its architecture is "{architecture}"' in message
    assert "lockstep.fit" in message


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"global_pool": "max"}, 'its global_pool is "max"'),
        ({"pretrained_cfg": PIXELS | {"crop_mode": "squash"}}, 'its crop_mode is "squash"'),
        ({"pretrained_cfg": PIXELS | {"crop_pct": 1.15}}, "its crop_pct is 1.15"),
        ({"model_args": {"output_stride": 8}}, 'the argument "output_stride"'),
    ],
)
def test_settings_that_would_change_the_result(config, message):
    assert message in refusal("check", *image_job(resnet(**config)[0]))


def test_arguments_that_timm_writes_out():
    arguments = {"global_pool": "avg", "in_chans": 3, "num_classes": 7, "layers": [1, 2, 1, 1]}
    assert report("check", *image_job(resnet(model_args=arguments)[0]))["weights"] > 0


def test_tensors_that_no_resnet_has_or_lacks():
    folder, module = resnet()
    job, tensors = image_job(folder), module.state_dict()
    save_file(tensors | {"layer1.0.se.fc1.weight": torch.ones(2)}, folder / "model.safetensors")
    assert 'it has the tensor "layer1.0.se.fc1.weight"' in refusal("train", *job)
    del tensors["layer3.0.bn2.running_var"]
    save_file(tensors, folder / "model.safetensors")
    assert "lacks the tensor layer3.0.bn2.running_var" in refusal("train", *job)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pooling": "cls"}, "an image has no first token"),
        ({"dropout": 0.1}, "a ResNet has none"),
        ({"image": {"channels": 1}}, "reads three colours"),
        ({"trainable": 6}, "of the model's 5 blocks"),
    ],
)
def test_mistakes_in_the_job(options, message):
    assert message in refusal("train", *image_job(resnet()[0], **options))


def test_a_model_for_the_other_kind_of_input():
    assert "it is a model of texts" in refusal("train", *image_job(tiny_encoder()))
    text = sets(data="{train: sales.csv, label: sold, text: shop}")
    assert "image" in refusal("train", *image_job(resnet()[0]), *text)
