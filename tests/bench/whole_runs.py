"""Times a shared job from the start of the command to a saved model, beside a peer's script."""

import statistics
import time
from pathlib import Path

from measuring import HERE, SHARED, output_of, summary, train

# For a shared job: the peer, its script, and what the script reads and writes.
WHOLE_RUNS = {
    "housing": ("keras", "housing_keras.py", "housing/housing.csv", "m.keras"),
    "banking-tuned": ("Trainer", "banking_trainer.py", "banking77", "saved"),
}


def compare_whole_runs(job: str, folder: Path, peer_python: Path, rounds: int) -> None:
    peer, script, data, output = WHOLE_RUNS[job]
    command = [peer_python, HERE / script, SHARED / "data" / data, folder / output]
    ours, theirs = [], []
    for _ in range(rounds):
        start = time.perf_counter()
        our_epochs = len(train(SHARED / "jobs" / f"{job}.yaml")[0])
        ours.append(time.perf_counter() - start)
        start = time.perf_counter()
        their_result = output_of(*command).splitlines()[-1]
        theirs.append(time.perf_counter() - start)
    print(f"\n{job}, in seconds from the start to a saved file")
    print(f"  {'lockstep':<22} {summary(ours, 2)}  {our_epochs} epochs")
    print(f"  {peer:<22} {summary(theirs, 2)}  {their_result}")
    ratio = statistics.median(theirs) / statistics.median(ours)
    print(f"  {peer + ' / lockstep':<30} {ratio:>6.2f}")
