import datetime
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exported import Exported
from harness import draws, lockstep, refusal, report, sales, sets, write_csv
from texts import HEADER, REVIEWS, reviews_job, tiny_encoder, write_json

TEXTS = [
    "The LAMPS came, très très fine!",
    "茶 🍵 สวัสดีครับ ひらがな",
    "cafe\u0301 [SEP] İ ΟΔΟΣ a\u200bb",
    "very " * 600,
    None,
]


def assert_exports(*job, data="sales.csv"):
    report("train", *job, "-o", "model")
    exported = Exported("model")
    exported.assert_agrees(data)
    return exported


def table_job(columns, model, **data):
    pq.write_table(pa.table(columns), "rows.parquet")
    job = {"data": {"train": "rows.parquet", "label": "y", **data}, "model": model, "loss": "mse"}
    write_json(
        Path("rows.yaml"), job | {"epochs": 3, "optimizer": {"adam": {"learning_rate": 0.02}}}
    )
    return "rows.yaml"


def layer(name, **options):
    return {name: options}


END = ["flatten", layer("dense", units=1)]
STACKS = {
    "activations": (
        [3],
        [
            *(
                layer("dense", units=8, activation=name)
                for name in ("gelu", "silu", "elu", "leaky_relu", "tanh", "relu")
            ),
            layer("dense", units=8, use_bias=False),
            "leaky_relu",
            layer("elu", alpha=0.5),
            "batch_normalization",
            "sigmoid",
            "layer_normalization",
            layer("dropout", rate=0.1),
            "softmax",
        ],
    ),
    "images": (
        [9, 8, 2],
        [
            layer("conv2d", filters=3, kernel_size=[4, 3], strides=[1, 2], padding="same"),
            layer("average_pooling2d", pool_size=3, strides=[2, 1], padding="same"),
            layer("max_pooling2d", pool_size=2, strides=1, padding="same"),
            layer("conv2d", filters=4, kernel_size=2, use_bias=False, activation="softmax"),
            "max_pooling2d",
        ],
    ),
    "grouped and resized images": (
        [5, 4, 2],
        [
            layer("zero_padding2d", padding=[[0, 1], [2, 1]]),
            layer("depthwise_conv2d", kernel_size=3, strides=2, depth_multiplier=2),
            layer("up_sampling2d", size=[3, 2], interpolation="bilinear"),
            layer("conv2d", filters=6, kernel_size=2, groups=2, dilation_rate=3, padding="same"),
            layer("cropping2d", cropping=[1, 2]),
            layer("conv2d_transpose", filters=2, kernel_size=[3, 1], strides=2, padding="same"),
            "up_sampling2d",
            layer("separable_conv2d", filters=3, kernel_size=3),
        ],
    ),
    # After the relu, a quarter of the steps are all zeros.
    "masks": (
        [3, 2],
        [
            "relu",
            "masking",
            layer("lstm", units=3, return_sequences=True),
            {"bidirectional": layer("gru", units=2, return_sequences=True)},
            layer("global_average_pooling1d", keepdims=True),
        ],
    ),
    "sequences": (
        [22, 2],
        [
            layer("conv1d", filters=3, kernel_size=3, strides=2, padding="causal"),
            layer("conv1d", filters=4, kernel_size=2, padding="same"),
            layer("average_pooling1d", padding="same"),
            "max_pooling1d",
            layer("reshape", target_shape=[2, -1]),
            layer("dense", units=2),
        ],
    ),
    **{
        f"global_{kind}_pooling2d": ([3, 2, 4], [f"global_{kind}_pooling2d"])
        for kind in ("max", "average")
    },
    **{
        f"global_{kind}_pooling1d": ([3, 4], [f"global_{kind}_pooling1d"])
        for kind in ("max", "average")
    },
    **{
        kind: ([5, 2], [layer(kind, units=3, return_sequences=True), layer(kind, units=4)])
        for kind in ("lstm", "gru")
    },
    "bidirectional": (
        [5, 2],
        [
            {"bidirectional": layer("gru", units=3, return_sequences=True)},
            {"bidirectional": layer("lstm", units=2)},
        ],
    ),
}


@pytest.mark.parametrize("name", STACKS)
def test_layers(name):
    shape, layers = STACKS[name]
    x = np.random.default_rng(0).normal(size=(100, *shape))
    columns = {"x": x.tolist(), "y": x.reshape(100, -1)[:, 1]}
    assert_exports(table_job(columns, [*layers, *END]), data="rows.parquet")


def test_ids_of_the_users_own():
    ids = np.random.default_rng(0).integers(0, 9, (100, 3))
    model = [layer("embedding", input_dim=9, output_dim=2), *END]
    assert_exports(table_job({"x": ids.tolist(), "y": ids[:, 0]}, model), data="rows.parquet")


@pytest.mark.parametrize("job", ["sold.yaml", "price.yaml"])
def test_gaps_and_unseen_categories(job):
    rows = [*sales(50, seed=3), [-999, None, "west", 1, "no"], [1, 2, None, 1, "no"]]
    exported = assert_exports(job, *sets(data__csv__missing=-999), data=write_csv("new.csv", rows))
    assert [(port["name"], port["type"], port["shape"]) for port in exported.report["inputs"]] == [
        ("size", "float32", ["rows"]),
        ("age", "float32", ["rows"]),
        ("shop", "string", ["rows"]),
    ]


def test_dates_booleans_and_numbered_categories():
    draw = draws(5)
    start = datetime.datetime(1890, 1, 1)
    edges = ["1900-02-28", "1900-03-01", "1969-12-31T23:59:59", "2000-02-29", "2100-03-01"]
    times = [None, *map(datetime.datetime.fromisoformat, edges)]
    times += [start + datetime.timedelta(next(draw) * 83, next(draw) * 86) for _ in range(294)]
    columns = {
        "when": times,
        "day": [time and time.date() for time in times],
        "open": [row % 3 == 0 for row in range(300)],
        "floor": [float(row % 4) for row in range(300)],
        "y": [next(draw) for _ in times],
    }
    assert_exports(table_job(columns, END, categorical="floor"), data="rows.parquet")


def test_several_labels_and_steps_ahead():
    keys = sets(
        data__label="[price, size]",
        data__window="{length: 4, horizon: 3}",
        model="[lstm: {units: 3}, dense: {units: 6}]",
    )
    exported = assert_exports("price.yaml", *keys)
    assert exported.report["outputs"][0]["shape"] == ["rows", 6]


def test_several_yes_or_no_labels():
    rows = [[*row, "yes" if row[0] > 60 else "no"] for row in sales(200)]
    write_csv("sales.csv", rows, ["size", "age", "shop", "price", "sold", "big"])
    keys = sets(data__label="[sold, big]", model="[dense: {units: 2}]", metrics="accuracy")
    exported = assert_exports("sold.yaml", *keys)
    assert exported.report["outputs"][1]["shape"] == ["rows", 2, 2]


def test_more_outputs_than_classes():
    keys = sets(data__label="shop", loss="cross_entropy", model="[dense: {units: 5}]", metrics="")
    assert assert_exports("sold.yaml", *keys).classes == ["café, east", "north", "south"]


def unusual_reviews():
    return write_csv("unusual.csv", [*REVIEWS[:20], *([text, 1, "good"] for text in TEXTS)], HEADER)


def test_a_learned_vocabulary():
    model = "[embedding: {output_dim: 4}, flatten, dense: {units: 1}]"
    rows = [*REVIEWS, *([text, 1, "good"] for text in TEXTS * 5)]
    job = reviews_job(rows, model=model, data__text__length=16, epochs=1)
    assert (
        assert_exports(*job, data=unusual_reviews()).report["tokenizer"]
        == "exported.tokenizer.json"
    )


@pytest.mark.parametrize(
    "options", ["pooling: mean", "pooling: cls, prefix: 'query: '", "pooling: max, prefix: lamp"]
)
def test_an_encoder(options):
    text = f"{{columns: review, encoder: ./{tiny_encoder()}, {options}}}"
    job = reviews_job(data__text=text, epochs=1)
    data = write_csv("some.csv", [*REVIEWS[:20], ["s came", 1, "bad"]], HEADER)
    assert_exports(*job, data=data if "lamp" in options else unusual_reviews())


def test_an_encoder_takes_texts_of_any_length():
    text = f"{{columns: review, encoder: ./{tiny_encoder()}}}"
    report("train", *reviews_job(data__text=text, epochs=1), "-o", "model")
    exported = Exported("model")
    # With their two marks, these are as long as the encoder has heads, or a head has values.
    for words in (0, 1, 6, 14):
        rows = [[" ".join([word] * words), 1, "good"] for word in ("fine", "poor")]
        exported.assert_agrees(write_csv("some.csv", rows, HEADER))


def test_layers_become_the_operators_that_runtimes_have_kernels_for():
    x = np.random.default_rng(0).normal(size=(20, 4, 4, 2))
    model = [layer("conv2d", filters=3, kernel_size=2, activation="elu"), "layer_normalization"]
    job = table_job({"x": x.tolist(), "y": x[:, 0, 0, 0]}, [*model, "gelu", *END])
    assert_exports(job, data="rows.parquet")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "fused.onnx"
    onnxruntime.InferenceSession("exported.onnx", options)
    written = {node.op_type: node for node in onnx.load("exported.onnx").graph.node}
    assert len(written["Conv"].input) == len(written["LayerNormalization"].input) == 3
    assert "Elu" in written
    assert {"Gelu", "Gemm"} < {node.op_type for node in onnx.load("fused.onnx").graph.node}


def test_names_that_clash_stay_apart():
    columns = {"prediction": [1.0, 2.0, 4.0], "/floats/4": [3.0, 1.0, 2.0], "y": [1, 2, 3]}
    report("train", table_job(columns, END), "-o", "model")
    for options, name in [([], "prediction_"), (["--prediction-column", "guess"], "guess")]:
        exported = Exported("model", *options)
        assert [port["name"] for port in exported.report["inputs"]] == ["prediction", "/floats/4"]
        assert [output.name for output in exported.session.get_outputs()] == [name]


def test_a_failed_export_loses_nothing():
    report("train", "price.yaml")
    assert "end the name in .onnx" in refusal("export", "price.safetensors", "-o", "sales.csv")
    Path("old.onnx").write_text("earlier")
    assert "not a safetensors file" in refusal("export", "sales.csv", "-o", "old.onnx")
    assert Path("old.onnx").read_text() == "earlier"
    assert "shop" in lockstep("export", "price.safetensors", "-o", "old.onnx").stdout
