"""Runs a model's ONNX export in ONNX Runtime, and compares it with `lockstep predict`."""

import datetime as dt
import itertools
import json

import numpy as np
import onnx
import onnxruntime
import pyarrow.parquet as pq
from harness import lockstep, report
from safetensors import safe_open
from tokenizers import Tokenizer


def in_utc(moment):
    zoned = getattr(moment, "tzinfo", None)
    return moment.astimezone(dt.UTC).replace(tzinfo=None) if zoned else moment


def windows(series, length):
    """Only the caller knows what came before a gap at the start of a window."""
    cut = np.array([series[i - length : i] for i in range(length, len(series))])
    if series.dtype.kind == "f":
        for before, window in itertools.pairwise(cut[:, :1]):
            np.copyto(window, before, where=np.isnan(window))
    return cut


class Exported:
    def __init__(self, model, *options):
        self.model = model
        self.report = report("export", model, "-o", "exported.onnx", *options)
        onnx.checker.check_model("exported.onnx", full_check=True)
        self.session = onnxruntime.InferenceSession("exported.onnx")
        self.classes = json.loads(
            self.session.get_modelmeta().custom_metadata_map.get("classes", "[]")
        )
        with safe_open(model, "numpy") as file:
            encoding = json.loads(file.metadata()["model"])["encoding"]
        texts = [encoding["text"], *encoding.get("more_texts", [])] if "text" in encoding else []
        # By the name of each text's input, or "" for a model's only text.
        self.texts = {
            encoding["inputs"][text.get("input", 0)]["name"] if len(texts) > 1 else "": text
            for text in texts
        }
        self.separators = {
            feature["column"]: feature["ids"].get("separator")
            for feature in encoding.get("features", [])
            if "ids" in feature
        }
        self.length = int(encoding.get("window", {}).get("length", 0))

    def tokens(self, texts, name=""):
        file = self.report["tokenizers"][name] if name else self.report["tokenizer"]
        encoded = Tokenizer.from_file(file).encode_batch(texts)
        return {
            "input_ids": [each.ids for each in encoded],
            "attention_mask": [each.attention_mask for each in encoded],
            "token_type_ids": [each.type_ids for each in encoded],
        }

    def text_feeds(self, columns):
        def joined(names):
            parts = zip(*(columns[column] for column in names), strict=True)
            return [" ".join(filter(None, each)) for each in parts]

        feeds = {}
        for name, text in self.texts.items():
            texts = joined(text["columns"])
            if "pair" in text:
                texts = list(zip(texts, joined(text["pair"]), strict=True))
            tokens = self.tokens(texts, name)
            feeds |= {f"{name}_{key}" if name else key: rows for key, rows in tokens.items()}
        # The texts of an encoder are padded to one length.
        masks = [key for key in feeds if key.endswith("attention_mask")]
        masks = [key for key in masks if key in {port["name"] for port in self.report["inputs"]}]
        length = max((len(feeds[key][0]) for key in masks), default=0)
        for kind in ("attention_mask", "input_ids", "token_type_ids"):
            for key in (mask.replace("attention_mask", kind) for mask in masks):
                feeds[key] = [row + [0] * (length - len(row)) for row in feeds[key]]
        return feeds

    def bags(self, port, cells):
        separator, size = self.separators[port["name"]], port["shape"][-1]
        bags = [cell.split(separator) if isinstance(cell, str) else cell or [] for cell in cells]
        return np.array([([*map(str, bag)] + [""] * size)[:size] for bag in bags], object)

    def feeds(self, columns):
        """From lists of raw values, as a program that serves the model would make them."""
        columns = columns | self.text_feeds(columns)
        feeds = {}
        for port in self.report["inputs"]:
            # A column that is given in two forms has a suffix the second time.
            values = columns[port["name"] if port["name"] in columns else port["name"].rstrip("_")]
            if port["meaning"].startswith("ids,"):
                array = self.bags(port, values)
            elif port["type"] == "string":
                array = np.array([str(value).strip() for value in values], object)
            elif port["type"] == "float32":
                gaps = (None, "", "NA")
                array = np.array([np.nan if each in gaps else each for each in values], np.float32)
            elif "1970" in port["meaning"]:
                values = [in_utc(each) for each in values]
                array = np.array(values, "datetime64[s]").astype(np.int64)
            else:
                array = np.array(values, np.int64)
            if self.length:
                array = windows(array, self.length)
            feeds[port["name"]] = array
        return feeds

    def run(self, feeds, batch=250):
        rows = len(next(iter(feeds.values())))
        parts = [
            self.session.run(
                None, {name: values[at : at + batch] for name, values in feeds.items()}
            )
            for at in range(0, rows, batch)
        ]
        return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]

    def assert_agrees(self, data):
        outputs = report("inspect", self.model)["outputs"]
        options = ["--probabilities"] if any(each["classes"] for each in outputs) else []
        lockstep("predict", self.model, data, "-o", "expected.parquet", *options)
        columns = pq.read_table("expected.parquet").to_pydict()
        results = iter(self.run(self.feeds(columns)))
        for output in outputs:
            suffix = f"_{output['name']}" if output["name"] else ""
            self.assert_output_agrees(columns, suffix, output["classes"], results)

    def assert_output_agrees(self, columns, suffix, classes, results):
        """Takes the output's prediction from `results`, and any probabilities after it."""

        def cells(prefix):
            own = [values for name, values in columns.items() if name.startswith(prefix + suffix)]
            return list(zip(*own, strict=True))[self.length :]

        # A series has no prediction where a whole window lacks its label.
        known = np.array([row[0] is not None for row in cells("prediction")])
        assert known.mean() > 0.9

        def expected(prefix):
            return np.array([np.hstack(row) for row in itertools.compress(cells(prefix), known)])

        if classes:
            names = expected("prediction")
            assert (next(results)[known].reshape(names.shape) == names).all()
        ours = expected("probability" if classes else "prediction").astype(float)
        theirs = next(results)[known].reshape(ours.shape)
        # A sum that cancels to nearly 0 keeps the rounding errors of its terms.
        # Lockstep's exp gives 0 from e^-64 down.
        floor = 1e-27 if classes else 1e-5 * np.abs(ours).mean()
        np.testing.assert_allclose(theirs, ours, rtol=1e-4, atol=floor)
