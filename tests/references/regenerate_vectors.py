"""Writes the vectors that real sentence-transformers gives for the tests' texts."""

import json
import os

import sentence_transformers
from encoder_cases import EXPECTED, MODELS, TEXTS

if __name__ == "__main__":
    lines = []
    for name in MODELS:
        model = sentence_transformers.SentenceTransformer(
            name, cache_folder=os.environ["LOCKSTEP_TEST_ENCODERS"], local_files_only=True
        )
        vectors = [[float(f"{value:.4g}") for value in row] for row in model.encode(TEXTS)]
        lines.append(f"{json.dumps(name)}: {json.dumps(vectors, separators=(',', ':'))}")
    EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"wrote vectors from sentence-transformers {sentence_transformers.__version__}")
