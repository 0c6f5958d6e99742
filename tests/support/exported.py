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
        self.text_columns = encoding.get("text", {}).get("columns", [])
        self.length = int(encoding.get("window", {}).get("length", 0))

    def tokens(self, texts):
        encoded = Tokenizer.from_file(self.report["tokenizer"]).encode_batch(texts)
        return {
            "input_ids": [each.ids for each in encoded],
            "attention_mask": [each.attention_mask for each in encoded],
        }

    def feeds(self, columns):
        """From lists of raw values, as a program that serves the model would make them."""
        if self.text_columns:
            parts = zip(*(columns[name] for name in self.text_columns), strict=True)
            columns = columns | self.tokens([" ".join(filter(None, each)) for each in parts])
        feeds = {}
        for port in self.report["inputs"]:
            values = columns[port["name"]]
            if port["type"] == "string":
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
        options = ["--probabilities"] if self.classes else []
        lockstep("predict", self.model, data, "-o", "expected.parquet", *options)
        columns = pq.read_table("expected.parquet").to_pydict()
        outputs = self.run(self.feeds(columns))

        def expected(prefix):
            own = [
                values[self.length :] for name, values in columns.items() if name.startswith(prefix)
            ]
            return np.array(own).T

        # A series has no prediction where a whole window lacks its label.
        known = np.array([value is not None for value in expected("prediction")[:, 0]])
        assert known.mean() > 0.9
        ours = expected("probability" if self.classes else "prediction")[known].astype(float)
        theirs = outputs[-1][known].reshape(ours.shape)
        # A sum that cancels to nearly 0 keeps the rounding errors of its terms.
        # Lockstep's exp gives 0 from e^-64 down.
        floor = 1e-27 if self.classes else 1e-5 * np.abs(ours).mean()
        np.testing.assert_allclose(theirs, ours, rtol=1e-4, atol=floor)
        if self.classes:
            names = expected("prediction")
            assert (outputs[0].reshape(names.shape) == names).all()
