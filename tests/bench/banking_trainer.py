"""The job banking-tuned under the Trainer of transformers, from the CSV files to a saved model.

usage: banking_trainer.py DATA_FOLDER OUTPUT_FOLDER

Each batch is padded only to its own longest text. It prints the last accuracy in validation.
"""

import csv
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Classifier(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(MODEL, add_pooling_layer=False)
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, classes)

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, labels: torch.Tensor
    ) -> dict[str, torch.Tensor]:
        tokens = self.encoder(input_ids, attention_mask).last_hidden_state
        mask = attention_mask[..., None]
        logits = self.head((tokens * mask).sum(1) / mask.sum(1))
        return {"loss": torch.nn.functional.cross_entropy(logits, labels), "logits": logits}


def main(data: Path, output: str) -> None:
    tables = []
    for part in ("train", "test"):
        with open(data / f"{part}.csv", newline="", encoding="utf-8") as file:
            tables.append(list(csv.DictReader(file)))
    classes = sorted({row["category"] for row in tables[0]})
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)

    def examples(rows: list[dict[str, str]]) -> list[dict[str, Any]]:
        encoded = tokenizer([row["text"] for row in rows], truncation=True, max_length=64)
        return [
            {"input_ids": ids, "labels": classes.index(row["category"])}
            for row, ids in zip(rows, encoded["input_ids"], strict=True)
        ]

    model = Classifier(len(classes))
    groups = [
        {"params": model.encoder.parameters()},
        {"params": model.head.parameters(), "lr": 2e-3},
    ]
    arguments = transformers.TrainingArguments(
        output,
        per_device_train_batch_size=64,
        per_device_eval_batch_size=64,
        num_train_epochs=3,
        warmup_steps=40,
        lr_scheduler_type="cosine",
        max_grad_norm=1,
        eval_strategy="epoch",
        save_strategy="no",
        use_cpu=True,
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(
        model,
        arguments,
        data_collator=transformers.DataCollatorWithPadding(tokenizer),
        train_dataset=examples(tables[0]),
        eval_dataset=examples(tables[1]),
        compute_metrics=lambda p: {"accuracy": (p.predictions.argmax(1) == p.label_ids).mean()},
        optimizers=(torch.optim.AdamW(groups, 2e-4, weight_decay=0.01, fused=True), None),
    )
    trainer.train()
    trainer.save_model()
    scores = [
        entry["eval_accuracy"] for entry in trainer.state.log_history if "eval_accuracy" in entry
    ]
    print(f"val_accuracy {scores[-1]:.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
