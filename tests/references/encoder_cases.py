"""The real encoders, and texts that are hard to split."""

from pathlib import Path

EXPECTED = Path(__file__).with_name("vectors_expected.json")
MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-cased"]
TEXTS = [
    "",
    "My card hasn't arrived; can I track it? It's been 3.5 weeks (since 1/2)!",
    "Crème brûlée à Besançon, Ærøskøbing, STRASSE und Straße, İstanbul, cafe\u0301",
    "東京タワーは333メートルです。我喜欢喝茶。서울에 갑니다",
    "Great 👍🏽 trip 🇯🇵 with the 👨\u200d👩\u200d👧 ❤\ufe0f!!! 🥲",
    "ΟΔΥΣΣΕΥΣ Привет, мир! مرحبا بالعالم नमस्ते दुनिया สวัสดี",
    "a [MASK] b[SEP]c [mask] zero\u200bwidth soft\u00adhyphen tab\tand\u00a0no-break " + "x" * 101,
    "The ferry left the harbour at dawn, and nobody aboard knew where it would land. " * 40,
]
