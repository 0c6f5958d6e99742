"""Cells that hold many numbers: lists, Spark's vectors, NumPy arrays and images."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import lockstep, refusal, report, sets
from PIL import Image
from tables import ROWS, encoded, plain_job, table

VECTOR = pa.struct(
    [
        ("type", pa.int8()),
        ("size", pa.int32()),
        ("indices", pa.list_(pa.int32())),
        ("values", pa.list_(pa.float64())),
    ]
)
PIXELS = np.random.default_rng(0).integers(0, 256, (3, 6, 4, 3), dtype=np.uint8)


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def npy(array):
    return saved(lambda file: np.save(file, array))


def picture(array, kind="PNG", mode=None, **options):
    image = Image.fromarray(array)
    return saved(lambda file: (image.convert(mode) if mode else image).save(file, kind, **options))


def spark_vector(values, sparse):
    indices = [i for i, value in enumerate(values) if value != 0]
    if sparse:
        return {
            "type": 0,
            "size": len(values),
            "indices": indices,
            "values": [values[i] for i in indices],
        }
    return {"type": 1, "values": values}


PAIRS = [[size, np.nan if age is None else float(age)] for size, age, *_ in ROWS]


@pytest.mark.parametrize(
    "column",
    [
        lambda: pa.array([row[:2] for row in ROWS], pa.list_(pa.float32())),
        lambda: pa.array(PAIRS, pa.large_list(pa.float64())),
        lambda: pa.array(PAIRS, pa.list_(pa.float64(), 2)),
        lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(PAIRS)),
        lambda: pa.array([spark_vector(pair, i % 3) for i, pair in enumerate(PAIRS)], VECTOR),
        lambda: pa.array([npy(np.array(pair)) for pair in PAIRS]),
        lambda: pa.array(
            [saved(lambda f, p=pair: np.savez_compressed(f, arr=p)) for pair in PAIRS]
        ),
    ],
    ids=["list", "large list", "fixed list", "tensor", "spark", "npy", "npz"],
)
def test_an_array_gives_the_model_of_its_values_as_columns(column):
    pq.write_table(
        table().drop(["size", "age"]).add_column(0, "both", column()),
        "arrays.parquet",
        row_group_size=300,
    )
    clean = report("train", "sold.yaml", "--state", "clean", "-o", "clean.safetensors")
    assert (
        report("train", "sold.yaml", *sets(data__train="arrays.parquet"))["digest"]
        == clean["digest"]
    )
    assert report("evaluate", "sold.safetensors", "arrays.parquet") == report(
        "evaluate", "clean.safetensors", "sales.csv"
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda pixels: pixels.tolist(),
        lambda pixels: npy(np.asfortranarray(pixels)),
        lambda pixels: npy(pixels.astype(np.float16)),
        picture,
        lambda pixels: {"bytes": picture(pixels), "path": "cat.png"},
    ],
    ids=["nested lists", "fortran order", "float16", "png", "hugging face"],
)
def test_an_image_keeps_its_shape_and_values(write):
    plan, inputs = encoded(*plain_job(pa.array([write(pixels) for pixels in PIXELS] + [None])))
    assert plan["input_shape"] == [6, 4, 3]
    assert inputs[:3] == PIXELS.reshape(3, -1).tolist()
    assert inputs[3] == pytest.approx(np.tile(PIXELS.mean(axis=(0, 1, 2)), 24))


@pytest.mark.parametrize(
    ("cell", "mode"),
    [
        (picture(PIXELS[0], mode="L"), "L"),
        (picture(PIXELS[0], mode="P"), "RGB"),
        (picture(PIXELS[0], mode="RGBA"), "RGBA"),
        (picture(PIXELS[0, :, :, 0].astype(np.uint16) * 251), "I"),
        (picture(PIXELS[0], "JPEG"), "RGB"),
        (picture(PIXELS[0], "JPEG", "L", progressive=True), "L"),
    ],
    ids=["grey", "palette", "alpha", "16 bits", "jpeg", "progressive grey jpeg"],
)
def test_an_image_decodes_as_in_pillow(cell, mode):
    _, (seen,) = encoded(*plain_job(pa.array([cell])))
    assert seen == np.array(Image.open(io.BytesIO(cell)).convert(mode)).ravel().tolist()


@pytest.mark.parametrize(
    ("good", "bad", "expected"),
    [
        ([1.0, 2.0], [1.0], "has the shape [1] where other rows have [2]"),
        ([1.0, 2.0], [1.0, np.inf], "value 2 is not a finite"),
        ([[1], [2]], [[1], [2, 3]], "inner lists of different lengths"),
        (picture(PIXELS[0]), picture(PIXELS[0, :5]), "[5, 4, 3] where other rows have [6, 4, 3]"),
        (picture(PIXELS[0]), picture(PIXELS[0])[:-30], "damaged PNG"),
        (picture(PIXELS[0]), picture(PIXELS[0], "JPEG")[:-30], "JPEG image that cannot be read"),
        (picture(PIXELS[0]), picture(PIXELS[0], "GIF"), "is not a list of numbers"),
        (npy(PIXELS[0]), npy(PIXELS[0])[:-1], "damaged NumPy array"),
        (npy(PIXELS[0]), npy(PIXELS[0].astype(">f4")), 'of the type ">f4"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_cell_is_an_error_with_its_place(good, bad, expected):
    message = refusal("check", *plain_job(pa.array([good, good, bad])))
    assert 'table.parquet, row 3, column "x"' in message
    assert expected in message


def test_a_sparse_vector_with_an_index_past_its_size():
    cell = {"type": 0, "size": 2, "indices": [2], "values": [1.0]}
    assert "indices do not fit" in refusal("check", *plain_job(pa.array([cell], VECTOR)))


def shops(label):
    pq.write_table(table().set_column(2, "shop", label), "shops.parquet")
    return [
        "sold.yaml",
        *sets(data__train="shops.parquet", data__label="shop", loss="cross_entropy"),
        *sets(metrics="accuracy", model__2__dense="{units: 3}"),
    ]


def test_one_hot_labels_give_the_model_of_their_indices():
    indices = [["north", "south", "café, east"].index(row[2]) for row in ROWS]
    expected = report("train", *shops(pa.array(indices)))["digest"]
    one_hot = np.eye(3)[indices].tolist()
    assert report("train", *shops(pa.array(one_hot)))["digest"] == expected
    sparse = pa.array([spark_vector(each, True) for each in one_hot], VECTOR)
    assert report("train", *shops(sparse))["digest"] == expected
    lines = lockstep("predict", "sold.safetensors", "shops.parquet").stdout
    assert lines.endswith((",0\n", ",1\n", ",2\n"))

    assert "dropLast=False" in refusal("check", *shops(pa.array([each[:2] for each in one_hot])))
    assert "is not one-hot" in refusal("check", *shops(pa.array([[0.5, 0.5, 0]] * len(ROWS))))
