"""An image input: its pixels, where its files may be, and what a broken one does."""

import gzip
import io
import json
import os
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from exported import Exported
from harness import lockstep, predictions, refusal, report, sets, write_csv
from photos import CLASSES, PHOTOS, by_pillow, encoded, noise, write_classes
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

AUGMENTED = sets(data__image__augment="[flip, crop, colour]")
SKIPPING = sets(data__image__on_error="skip")


@pytest.fixture
def photos():
    Path("photos.yaml").write_text(PHOTOS)
    return write_classes("photos", 30, ("png", "jpg", "JPEG"))


def trained(*options):
    return report("train", "photos.yaml", *options, "--fresh", "-o", "model.safetensors")


def pixels_of(files, *options, **variables):
    """What the network gets for each file, from 0 to 255."""
    pq.write_table(pa.table({"image": files, "label": [0.5] * len(files)}), "files.parquet")
    keys = sets(
        data__train="files.parquet", model="[flatten, dense: {units: 1}]", loss="mse", metrics="[]"
    )
    shown = report("check", "photos.yaml", *keys, *options, "--show-rows", len(files), **variables)
    return np.rint(np.array([row["input"] for row in shown["first_rows"]]) * 255)


def png_of(width, height, depth, colour_type, rows, interlaced=False):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [b"IHDR" + header, b"IDAT" + data, b"IEND"]))


def every_form():
    pixels = noise(37, 53, 4)
    rgba, rgb = Image.fromarray(pixels), Image.fromarray(pixels[..., :3])
    forms = {
        f"{height}x{width}": encoded(Image.fromarray(noise(height, width)))
        for height, width in [(1, 1), (3, 200), (200, 3), (16, 16), (16, 19), (17, 16), (301, 402)]
    }
    forms["very tall"] = encoded(Image.fromarray(noise(4000, 30)))
    forms |= {mode: encoded(rgb.convert(mode)) for mode in ("1", "L", "P")}
    forms |= {"RGBA": encoded(rgba), "LA": encoded(rgba.convert("LA"))}
    forms["transparent palette"] = encoded(rgb.quantize(16), transparency=3)
    wide = (noise(37, 53).astype(np.uint16) * 251).astype(">u2")
    forms["16 bits"] = png_of(53, 37, 16, 2, wide)
    starts = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    passes = [row for y, x, dy, dx in [*starts, (1, 0, 2, 1)] for row in pixels[y::dy, x::dx]]
    forms["interlaced"] = png_of(53, 37, 8, 6, passes, interlaced=True)
    forms |= {f"JPEG {each}": encoded(rgb, "JPEG", subsampling=each) for each in range(3)}
    forms["progressive"] = encoded(rgb, "JPEG", progressive=True)
    forms["grey JPEG"] = encoded(rgb.convert("L"), "JPEG")
    forms["CMYK"] = encoded(Image.frombytes("CMYK", (53, 37), pixels.tobytes()), "JPEG")
    forms["stray bytes"] = forms["JPEG 0"].replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    for orientation in range(10):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[0x10F], exif[0x112] = "a camera", orientation
        for kind in ("JPEG", "PNG"):
            forms[f"{kind} turned {orientation}"] = encoded(rgb, kind, exif=exif)
    return forms


@pytest.mark.parametrize(("size", "mode"), [((16, 16), "RGB"), ((9, 14), "L"), ((70, 45), "RGB")])
def test_the_pixels_are_pillows(photos, size, mode):
    forms = every_form()
    keys = sets(data__image=f"{{size: {list(size)}, channels: {len(mode)}, augment: [crop, flip]}}")
    for (name, file), found in zip(
        forms.items(), pixels_of(list(forms.values()), *keys), strict=True
    ):
        assert np.array_equal(found, by_pillow(io.BytesIO(file), size, mode).ravel()), name


def with_image_encoding(**keys):
    """Writes a copy of the trained model, with what only a pretrained model would set."""
    with safe_open("model.safetensors", "numpy") as model:
        metadata = model.metadata()
    info = json.loads(metadata["model"])
    info["encoding"]["features"][0]["image"] |= keys
    text = json.dumps(info)
    metadata |= {"model": text, "model_checksum": xxhash.xxh3_128_hexdigest(text.encode())}
    save_file(load_file("model.safetensors"), "edited.safetensors", metadata)
    return "edited.safetensors"


def test_a_bicubic_filter_and_a_crop_fraction_give_pillows_pixels(photos):
    trained(*sets(data__image__size=24))
    model = with_image_encoding(filter="FILTER_BICUBIC", crop_fraction=0.875)
    forms = every_form()
    pq.write_table(pa.table({"image": list(forms.values())}), "files.parquet")
    lockstep("predict", model, "files.parquet", "--encoded", "-o", "out.parquet")
    rows = pq.read_table("out.parquet")["encoded"].to_pylist()
    for (name, file), found in zip(forms.items(), rows, strict=True):
        expected = by_pillow(io.BytesIO(file), (24, 24), "RGB", Image.Resampling.BICUBIC, 0.875)
        assert np.array_equal(np.rint(np.array(found) * 255), expected.ravel()), name
    assert "damaged" in refusal("predict", with_image_encoding(crop_fraction=0), "files.parquet")


def test_the_pixels_do_not_depend_on_the_instruction_set(photos):
    files = list(every_form().values())
    expected = pixels_of(files)
    for forced in ("JSIMD_FORCENONE", "JSIMD_FORCESSE2"):
        assert np.array_equal(pixels_of(files, **{forced: "1"}), expected)


def test_a_grey_image_of_16_bits_keeps_its_upper_8(photos):
    values = np.arange(64).reshape(8, 8) * 1000
    found = pixels_of([png_of(8, 8, 16, 0, values.astype(">u2"))], *sets(data__image__channels=1))
    assert np.array_equal(found[0], values.ravel() >> 8)


def test_a_folder_is_trained_described_and_predicted(photos):
    for name in (".DS_Store", "red/._0.png", "red/Thumbs.db", "LICENSE", "classes.csv"):
        Path("photos", name).write_text("no image")
    Path("photos/red/more").mkdir()
    shutil.copy("photos/red/0.png", "photos/red/more/_DSC1.PNG")
    expected = [*photos, ("photos/red/more/_DSC1.PNG", "red")]
    text = lockstep("check", "photos.yaml", *AUGMENTED).stdout
    assert "1 folder of images: 31 rows for training" in text
    assert "[8, 8, 3] from 0 to 1" in text
    assert "in training, random crop, flip, color" in text
    assert "3 files are not read" in text

    run = trained(*AUGMENTED, *sets(data__validation="photos", epochs=12))
    assert run["metrics"]["val_accuracy"] == 1
    (feature,) = report("inspect", "model.safetensors")["features"]
    assert (feature["kind"], feature["shape"]) == ("image", [8, 8, 3])
    scores = report("evaluate", "model.safetensors", "photos")
    assert scores["metrics"]["loss"] == pytest.approx(run["metrics"]["val_loss"])

    assert predictions("model.safetensors", "photos") == [
        {"path": path, "label": label, "prediction": label} for path, label in expected
    ]
    unlabelled = predictions("model.safetensors", "photos/blue", photos[-1][0], "photos/g*/1.*")
    assert unlabelled == [
        {"path": path, "prediction": label}
        for path, label in [*photos[:10], photos[-1], photos[11]]
    ]
    assert "a subfolder for each class" in refusal("evaluate", "model.safetensors", "photos/blue")

    exported = Exported("model.safetensors")
    pixels = np.array([by_pillow(path, (8, 8)) for path, _ in expected], np.float32)
    rows = predictions("model.safetensors", "photos", "--probabilities")
    np.testing.assert_allclose(
        exported.session.run(["probabilities"], {"image": pixels})[0],
        [[float(row[f"probability_{name}"]) for name in CLASSES] for row in rows],
        atol=1e-5,
    )


def write_tables(rows):
    """The same rows in each form of table, in a folder of their own."""
    Path("tables").mkdir()
    paths, labels = [f"../{path}" for path, _ in rows], [label for _, label in rows]
    files = [Path(path).read_bytes() for path, _ in rows]
    write_csv("tables/paths.csv", zip(paths, labels, strict=True), ["image", "label"])
    spreadsheet = [("Photos",), ("image", "label", "note")]
    spreadsheet += [(path, label, "two\nlines") for path, label in zip(paths, labels, strict=True)]
    text = write_csv("titled.csv", spreadsheet, None, lineterminator="\r\n")
    Path("tables/titled.csv.gz").write_bytes(gzip.compress(text.read_bytes()))
    lines = [json.dumps({"image": os.path.abspath(path), "label": label}) for path, label in rows]
    Path("tables/paths.jsonl").write_text("\n".join(lines))
    structs = [
        {"bytes": file if index % 2 else None, "path": path}
        for index, (file, path) in enumerate(zip(files, paths, strict=True))
    ]
    forms = {
        "paths": pa.array(paths).dictionary_encode(),
        "uris": [f"file:{os.path.abspath(path)}" for path, _ in rows],
        "bytes": files,
        "structs": structs,
    }
    for name, column in forms.items():
        table = pa.table({"image": column, "label": labels, "path": paths})
        pq.write_table(table, f"tables/{name}.parquet", row_group_size=140)
    return sorted(map(str, Path("tables").iterdir()))


def test_each_source_gives_one_model(cluster):
    Path("photos.yaml").write_text(PHOTOS)
    # Enough rows for each table of paths to have several pieces.
    rows = write_classes("photos", 300, ("png", "jpg"))
    cluster.add_workers(1)
    job = ["submit", "photos.yaml", *AUGMENTED, *sets(data__validation_split=0.2, epochs=1)]
    expected = cluster.report(*job, "-o", "model.safetensors")
    assert (expected["rows"], expected["validation_rows"]) == (240, 60)
    predicted = predictions("model.safetensors", "photos", "--probabilities", "--keep-none")
    for table in write_tables(rows):
        found = cluster.report(*job, *sets(data__train=table), "--wait")
        assert (found["digest"], found["metrics"]) == (expected["digest"], expected["metrics"])
        assert (
            predictions("model.safetensors", table, "--probabilities", "--keep-none") == predicted
        )
    kept = predictions("model.safetensors", "tables/bytes.parquet")[0]
    assert list(kept) == ["label", "path", "prediction"]
    for table in ("tables/structs.parquet", "tables/paths.csv"):
        assert predictions("model.safetensors", table)[0]["image"] == "../photos/blue/0.png"


def test_each_augmentation_changes_training_and_nothing_else(photos):
    keys = sets(data__validation="photos", optimizer="{sgd: {learning_rate: 1e-30}}")
    runs = [
        trained(*keys, *sets(data__image__augment=ways)) for ways in ("[]", "flip", "crop", "color")
    ]
    assert len({run["metrics"]["val_loss"] for run in runs}) == 1
    assert len({run["metrics"]["loss"] for run in runs}) == 4
    # The weights stand still, so only new draws can change the loss from one epoch to the next.
    losses = [[epoch["metrics"]["loss"] for epoch in run["history"]] for run in runs]
    assert [first != pytest.approx(last) for first, last in losses] == [False, True, True, True]


def test_an_image_beside_other_inputs(photos):
    rows = [(path, label, index % 7, "ab"[index % 2]) for index, (path, label) in enumerate(photos)]
    write_csv("rows.csv", rows, ["content", "label", "age", "shop"])
    inputs = """{large: {image: {column: content, size: 4, augment: crop}}, row: {features: [age,
        shop]}, small: {image: {column: content, size: [1, 3], channels: 1}}}"""
    model = """[{name: a, input: large, flatten: {}}, {name: b, input: small, flatten: {}},
        {input: [a, row, b], concatenate: {}}, dense: {units: 3}]"""
    keys = sets(data__train="rows.csv", data__image="", data__inputs=inputs, model=model)
    run = trained(*keys, *sets(data__validation="rows.csv"))
    scores = report("evaluate", "model.safetensors", "rows.csv")
    assert scores["metrics"]["loss"] == pytest.approx(run["metrics"]["val_loss"])
    lockstep("predict", "model.safetensors", "rows.csv", "--encoded", "-o", "out.parquet")
    found = np.array(pq.read_table("out.parquet")["encoded"][0].as_py())
    assert np.array_equal(np.rint(found[:48] * 255), by_pillow(rows[0][0], (4, 4)).ravel())
    assert sorted(found[49:52]) == [0, 0, 1]
    assert np.array_equal(np.rint(found[52:] * 255), by_pillow(rows[0][0], (1, 3), "L").ravel())


def broken_files():
    jpeg = encoded(Image.fromarray(noise(64, 64)), "JPEG")
    size_at = jpeg.index(b"\xff\xc0") + 5
    return {
        "Premature end": jpeg[:-900],
        "premature end of data segment": jpeg[:-900] + b"\xff\xd9",
        "is a damaged PNG image": encoded(Image.fromarray(noise(64, 64)))[:-900],
        "is no JPEG or PNG image": b"<html>Not found</html>",
        "is empty": b"",
        "has 3,600,000,000 pixels, over the limit": png_of(60_000, 60_000, 8, 2, []),
        "has 4,225,000,000 pixels": jpeg[:size_at] + b"\xfd\xe8" * 2 + jpeg[size_at + 4 :],
    }


def test_a_broken_file_is_named(photos):
    for reason, file in broken_files().items():
        Path("photos/green/3b.jpg").write_bytes(file)
        message = refusal("check", "photos.yaml")
        for part in ("photos/green/3b.jpg ", reason, "set data.image.on_error to skip"):
            assert part in message
    os.mkfifo("pipe.png")
    for cell, reason in {"gone.png": "No such file", "pipe.png": "a pipe", "": "no image"}.items():
        write_csv("rows.csv", [*photos, (cell, "red")], ["image", "label"])
        message = refusal("check", "photos.yaml", *sets(data__train="rows.csv"))
        assert 'rows.csv, row 32, column "image"' in message
        assert reason in message


@pytest.mark.parametrize("stream", [False, True])
def test_broken_files_are_counted_and_skipped(photos, stream):
    keys = [*AUGMENTED, *sets(data__stream=stream, data__validation="photos")]
    expected = trained(*keys)
    for index, file in enumerate(broken_files().values()):
        Path(f"photos/{CLASSES[index % 3]}/{index // 4}b.jpg").write_bytes(file)
    count = len(list(Path().glob("photos/*/*b.jpg")))
    assert "0b.jpg" in refusal("predict", "model.safetensors", "photos")
    given = lockstep("predict", "model.safetensors", "photos", *SKIPPING)
    assert f"skipped {count} rows with a broken image" in given.stderr

    run = trained(*keys, *SKIPPING)
    assert (run["digest"], run["metrics"]) == (expected["digest"], expected["metrics"])
    assert "data.image.on_error=skip" in lockstep("inspect", "model.safetensors").stdout
    for note, key in zip(run["notes"], ("data.train", "data.validation"), strict=True):
        assert note.startswith(f"{key}: skipped {count} rows with a broken image; the first is")
        assert "blue/0b.jpg" in note
    assert report("check", "photos.yaml", *SKIPPING)["broken_rows"] == count
    assert lockstep("predict", "model.safetensors", "photos").stdout == given.stdout
    for row in predictions("model.safetensors", "photos"):
        assert (row["prediction"] == "") == row["path"].endswith("b.jpg")
    assert report("evaluate", "model.safetensors", "photos")["rows"] == 30
    only_broken = sets(data__train="photos/*/*b.jpg")
    assert "No row is left" in refusal("check", "photos.yaml", *SKIPPING, *only_broken)


@pytest.mark.parametrize("source", ["photos", "rows.csv"])
def test_an_edited_image_is_other_data(photos, source):
    write_csv("rows.csv", photos, ["image", "label"])
    # Both have the same size in bytes.
    old, new = (encoded(Image.new("L", (9, 9), grey), compress_level=0) for grey in (0, 255))
    assert len(old) == len(new)
    Path(photos[0][0]).write_bytes(old)
    job = ["train", "photos.yaml", *sets(data__train=source)]
    first = report(*job)
    assert report(*job)["run"] == first["run"]
    Path(photos[0][0]).write_bytes(new)
    assert "has changed since the run began" in refusal("resume", first["run"], *sets(epochs=3))
    assert report(*job)["digest"] != first["digest"]


def test_init_from_keeps_the_size_and_takes_other_augmentation(photos):
    trained(*sets(data__image__augment="crop"))
    shutil.move("model.safetensors", "first.safetensors")
    start = sets(init_from="first.safetensors")
    trained(*start, *sets(data__image="{augment: flip}"))
    (feature,) = report("inspect", "model.safetensors")["features"]
    assert (feature["shape"], feature["augment"]) == ([8, 8, 3], ["flip"])
    message = refusal("check", "photos.yaml", *start, *sets(data__image__size=9))
    assert "data.image: disagrees with the init_from model" in message


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"data__image": ""}, "holds images, which only a job with an image input reads"),
        ({"data__image": "{augment: flip}"}, "data.image.size: is missing"),
        ({"data__image__channels": 2}, "must be 1 for grey, or 3 for colour"),
        ({"data__image__column": "label"}, "a column of images has no other use"),
        ({"data__image__column": "photo"}, 'has no column "photo"'),
        ({"data__divide_by": 255}, "data.divide_by: cannot be used with data.image"),
        ({"data__window": "{length: 2}"}, "data.image: cannot be used with data.window"),
        ({"data__train": "photos/red"}, "a subfolder for each class"),
        ({"data__train": "numbers.parquet"}, "has the type int64, but an image is"),
    ],
)
def test_a_mistake_in_the_job(photos, keys, expected):
    pq.write_table(pa.table({"image": [1, 2], "label": ["a", "b"]}), "numbers.parquet")
    assert expected in refusal("check", "photos.yaml", *sets(**keys))


def test_a_folder_above_the_classes_gets_a_note(photos):
    for part in ("train", "test"):
        shutil.copytree("photos", f"all/{part}")
    keys = sets(data__train="all", model="[flatten, dense: {units: 2}]")
    assert 'one is called "train"' in report("check", "photos.yaml", *keys)["notes"][0]


def test_real_photographs_have_pillows_pixels(photos, shared):
    paths = sorted(map(str, (shared / "data/flowers/test").glob("*/*.jpg")))[::5]
    found = pixels_of(paths, *sets(data__image__size=32))
    assert np.array_equal(found, [by_pillow(path, (32, 32)).ravel() for path in paths])


def test_odd_names_in_a_folder(photos):
    Path("photos/red").rename("photos/_background")
    shutil.copytree("photos/blue", "photos/_temporary")
    Path("photos/blue/0.png").rename(os.fsdecode(b"photos/blue/caf\xe9.png"))
    Path("photos/blue/gone.png").symlink_to("nowhere")
    assert "gone.png" in refusal("check", "photos.yaml")
    trained(*SKIPPING)
    lockstep("predict", "model.safetensors", "photos", "-o", "out.parquet")
    columns = pq.read_table("out.parquet").to_pydict()
    assert set(columns["label"]) == {"_background", "blue", "green"}
    assert "photos/blue/caf\ufffd.png" in columns["path"]
    assert len(columns["path"]) == len(photos) + 1


def test_a_file_uri_has_escapes_and_sparks_path_has_none(photos):
    path = Path(shutil.copy(photos[0][0], "é 100%20.png")).absolute()
    plain, uri, of_spark = pixels_of([str(path), path.as_uri(), f"file:{path}"])
    assert (plain == uri).all() and (plain == of_spark).all()
