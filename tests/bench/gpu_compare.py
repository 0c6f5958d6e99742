"""Prints lockstep's training speed on a GPU beside PyTorch's, in strict float32.

Both sides do the same work in a step: copy the next batch from pinned memory on a second stream,
compute this one, update the weights, and wait for the loss to reach the host. Each figure is the
median of five windows. PyTorch runs twice: eagerly, and with the step replayed as a CUDA graph.
For images it gets the faster of its two memory layouts.
"""

import argparse
import json
import math
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

ROW_SHAPES = {"mlp": (11,), "cnn": (28, 28, 1), "wide": (28, 28, 1), "lstm": (48, 7)}
CLASSIFIERS = ("cnn", "wide")
WARM_UP_STEPS = 10
WINDOWS = 5

Forward = Callable[[Tensor], Tensor]


def build(workload: str, channels_last: bool) -> tuple[nn.Module, Forward]:
    """The layers of a model in tests/nn/workloads.cc, and the function that applies them."""
    if workload == "mlp":
        stack = nn.Sequential()
        for inputs, outputs in ((11, 32), (32, 16), (16, 1)):
            stack.extend([nn.Linear(inputs, outputs), nn.LeakyReLU(0.3)])
        return stack, stack
    if workload == "lstm":
        lstm, head = nn.LSTM(7, 64, batch_first=True), nn.Linear(64, 1)
        return nn.ModuleList([lstm, head]), lambda x: head(lstm(x)[0][:, -1])

    front = nn.Sequential(nn.Conv2d(1, 32, 3), nn.ReLU())
    width, units = 21632, 128
    if workload == "cnn":
        front.append(nn.MaxPool2d(2))
        width, units = 5408, 64
    back = nn.Sequential(nn.Flatten(), nn.Linear(width, units), nn.ReLU(), nn.Linear(units, 10))
    layers = nn.ModuleList([front, back])
    if not channels_last:
        return layers, lambda x: back(front(x.view(-1, 1, 28, 28)))
    front.to(memory_format=torch.channels_last)
    return layers, lambda x: back(front(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))


def pinned_batch(workload: str, rows: int) -> list[Tensor]:
    labels = torch.randint(10, (rows,)) if workload in CLASSIFIERS else torch.rand(rows, 1)
    return [torch.rand(rows, *ROW_SHAPES[workload]).pin_memory(), labels.pin_memory()]


class Trainer:
    """Takes turns on two batches."""

    def __init__(self, workload: str, rows: int, graphs: bool, channels_last: bool) -> None:
        layers, self.forward = build(workload, channels_last)
        weights = layers.cuda().parameters()
        if workload in CLASSIFIERS:
            self.loss = nn.CrossEntropyLoss()
            self.optimizer = torch.optim.SGD(weights, lr=1e-3, fused=True)
        else:
            self.loss = nn.HuberLoss() if workload == "mlp" else nn.MSELoss()
            self.optimizer = torch.optim.Adam(weights, lr=1e-3, fused=True, capturable=graphs)
        self.on_host = [pinned_batch(workload, rows) for _ in range(2)]
        self.on_gpu = [[tensor.cuda() for tensor in batch] for batch in self.on_host]
        self.uploads = torch.cuda.Stream()
        self.turn = 0
        self.graphs = [self.record(turn) for turn in range(2)] if graphs else []

    def compute(self, turn: int) -> Tensor:
        features, labels = self.on_gpu[turn]
        self.optimizer.zero_grad()
        loss = self.loss(self.forward(features), labels)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def record(self, turn: int) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):
                self.compute(turn)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            loss = self.compute(turn)
        return graph, loss

    def step(self) -> None:
        turn, self.turn = self.turn, 1 - self.turn
        if self.graphs:
            graph, loss = self.graphs[turn]
            graph.replay()
            self.upload()
        else:
            # Launching takes most of an eager step, so the copy hides best behind it.
            self.upload()
            loss = self.compute(turn)
        if not math.isfinite(loss.item()):
            raise ArithmeticError("PyTorch diverged")
        self.uploads.synchronize()

    def upload(self) -> None:
        with torch.cuda.stream(self.uploads):
            for to, source in zip(self.on_gpu[self.turn], self.on_host[self.turn], strict=True):
                to.copy_(source, non_blocking=True)


def steps_per_second(trainer: Trainer, seconds: float) -> float:
    for _ in range(WARM_UP_STEPS):
        trainer.step()
    rates = []
    for _ in range(WINDOWS):
        steps, start = 0, time.perf_counter()
        while steps == 0 or time.perf_counter() - start < seconds / WINDOWS:
            trainer.step()
            steps += 1
        rates.append(steps / (time.perf_counter() - start))
    return statistics.median(rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parent / "gpu_check")
    parser.add_argument("--seconds", type=float, default=1.0, help="to measure each figure for")
    options = parser.parse_args()
    command = [str(options.program.resolve()), "bench", str(options.seconds)]
    ours = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
    if ours.returncode != 0:
        raise SystemExit(ours.returncode)

    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    print(f"Rows/s on {torch.cuda.get_device_name()}, beside PyTorch {torch.__version__}\n")
    print("| Workload | Batch | Lanes | lockstep | PyTorch | Ratio | PyTorch, graphs | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for result in map(json.loads, ours.stdout.splitlines()):
        workload, rows, rate = result["workload"], result["batch_size"], result["rows_per_second"]
        cells = [workload, str(rows), str(result["lanes"]), f"{rate:,.0f}"]
        for graphs in (False, True):
            theirs = rows * max(
                steps_per_second(Trainer(workload, rows, graphs, channels_last), options.seconds)
                for channels_last in ((False, True) if workload in CLASSIFIERS else (False,))
            )
            cells += [f"{theirs:,.0f}", f"{rate / theirs:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
