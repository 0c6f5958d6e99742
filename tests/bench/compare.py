"""Times lockstep and its peers in turn, and prints each target's ratio with its 95% interval.

Three rounds of all the peers find those that could be the fastest. Then lockstep's set-ups and
those peers take turns, until every ratio is good to 5% or the rounds run out.
"""

import argparse
import contextlib
import json
import math
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from contenders import PEER_SETUPS, Contender, FirstEpoch, Lockstep, Peer
from measuring import ROOT, SHARED, output_of
from scipy import stats
from whole_runs import WHOLE_RUNS, compare_whole_runs
from workloads import TABLE_ROWS, WORKLOADS, write_clicks, write_job, write_rows

PEAK, ONE, TWO = "FMA peak", "1 x 1 thread", "2 x 1 thread"
STREAMED, LARGE_TABLES = "streamed first pass", "10 x the table rows"
FEWEST_ROUNDS, WANTED_ERROR = 6, 0.05
Rates = dict[str, float]  # Of one round.


class Estimate(NamedTuple):
    value: float
    error: float  # Half the 95% interval, relative to the value.

    def __str__(self) -> str:
        decimals = 0 if self.value >= 1000 else 1 if self.value >= 20 else 2
        return f"{self.value:>12,.{decimals}f} ±{self.error:5.1%}"


def estimate(values: list[float]) -> Estimate:
    """The geometric mean."""
    logs = list(map(math.log, values))
    spread = statistics.stdev(logs) if len(logs) > 1 else math.inf
    error = stats.t.ppf(0.975, max(len(logs) - 1, 1)) * spread / math.sqrt(len(logs))
    return Estimate(math.exp(statistics.fmean(logs)), math.expm1(error))


def ratio(rounds: list[Rates], ours: str, other: str) -> Estimate:
    """Each round's two rates are seconds apart, so a slow minute of the machine cancels."""
    return estimate([each[ours] / each[other] for each in rounds if {ours, other} <= set(each)])


class FmaPeak(Contender):
    """The rate at which a workload would train if its products ran at the peak."""

    def __init__(self, workload: str):
        super().__init__()
        self._operations = WORKLOADS[workload].operations()

    def rate(self) -> float:
        flags = ["filter=FmaPeak", "format=json", "min_time=0.1s"]
        program = ROOT / "build" / "tests" / "kernel_bench"
        report = json.loads(output_of(program, *(f"--benchmark_{flag}" for flag in flags)))
        return float(report["benchmarks"][0]["flops"]) / self._operations


def our_flags(workload: str, folder: Path) -> dict[str, list[str]]:
    flags = {"lockstep": [], ONE: ["--threads=1"], TWO: ["--threads=1", "--workers=2"]}
    large = folder / "large.parquet"
    if workload == "mlp":
        write_rows(workload, large, 10_000_000)
        flags[STREAMED] = [f"--set=data.train={large}", "--set=data.stream=true"]
    if workload == "clicks":
        write_clicks(large, 10 * TABLE_ROWS)
        buckets = f"--set=data.inputs.ids.ids.hash_buckets={10 * TABLE_ROWS}"
        flags[LARGE_TABLES] = [f"--set=data.train={large}", buckets]
    return flags


def targets(workload: str, peers: list[str]) -> list[tuple[str, str]]:
    pairs = [("lockstep", peer) for peer in peers]
    pairs += [("lockstep", PEAK), (TWO, ONE), (TWO, "ddp")]
    if workload == "mlp":
        pairs += [(STREAMED, peer) for peer in peers]
    if workload == "clicks":
        pairs.append((LARGE_TABLES, "lockstep"))
    return pairs


def measure(workload: str, folder: Path, options: argparse.Namespace) -> Estimate:
    """Prints the workload's figures, and returns its ratio to the fastest peer."""
    job = write_job(workload, folder)
    with contextlib.ExitStack() as stack:
        contenders: dict[str, Contender] = {}

        def enter(name: str, contender: Contender) -> None:
            contenders[name] = stack.enter_context(contextlib.closing(contender))

        for setup in PEER_SETUPS:
            enter(setup, Peer(setup, workload, options.peer_python, folder, options.seconds))
        for contender in contenders.values():
            contender.rate()
        heats = [{name: each.rate() for name, each in contenders.items()} for _ in range(3)]
        screened = {name: max(heat[name] for heat in heats) for name in contenders}
        mib = {name: contender.peak_mib() for name, contender in contenders.items()}
        peers = [name for name, rate in screened.items() if rate > 0.85 * max(screened.values())]
        for name in set(contenders) - {*peers, "ddp"}:
            contenders.pop(name).close()

        enter(PEAK, FmaPeak(workload))
        for name, flags in our_flags(workload, folder).items():
            if name == STREAMED:
                enter(name, FirstEpoch(job, flags))
            else:
                enter(name, Lockstep(job, flags, workload, options.seconds))

        rounds: list[Rates] = []
        wanted = targets(workload, peers)
        while wanted and len(rounds) < options.rounds:
            # The two sides of a ratio go one after the other, and the order turns each round.
            order = list(dict.fromkeys(name for pair in wanted for name in pair[::-1]))
            rounds.append({name: contenders[name].rate() for name in order[:: (-1) ** len(rounds)]})
            if len(rounds) >= FEWEST_ROUNDS:
                wanted = [pair for pair in wanted if ratio(rounds, *pair).error > WANTED_ERROR]
        mib["lockstep"] = contenders["lockstep"].peak_mib()

    print(f"\n{workload}, {len(rounds)} rounds")
    for name in dict.fromkeys([*contenders, *screened]):
        rates = [each[name] for each in rounds if name in each]
        shown = estimate(rates) if rates else f"{screened[name]:>12,.1f} at best"
        print(f"  {name:<42} {shown}" + (f"  {mib[name]:,.0f} MiB" if name in mib else ""))
    for ours, other in targets(workload, peers):
        print(f"  {f'{ours} / {other}':<42} {ratio(rounds, ours, other)}", flush=True)
    return min(ratio(rounds, "lockstep", peer) for peer in peers)


def main() -> None:
    known = [*WORKLOADS, *WHOLE_RUNS]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {' '.join(known)}; default: the first 7")
    parser.add_argument("--peer-python", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, help="at most; default: 40, and 3 of a whole job")
    parser.add_argument("--seconds", type=float, default=0.4, help="of each turn")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(known):
        parser.error(f"unknown workload {min(unknown)}; choose from {', '.join(known)}")
    if not SHARED.is_dir():
        sys.exit(f"{SHARED} is absent; it defines the peers' side of this benchmark")
    whole_rounds, options.rounds = options.rounds or 3, options.rounds or 40

    print("Rows/s and their ratios: the geometric mean of the rounds, and half its 95% interval")
    small: list[Estimate] = []
    large: list[Estimate] = []
    for workload in options.workloads or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            if workload in WHOLE_RUNS:
                compare_whole_runs(workload, Path(folder), options.peer_python, whole_rounds)
            else:
                group = small if WORKLOADS[workload].features else large
                group.append(measure(workload, Path(folder), options))
    for size, ratios in (("small", small), ("large", large)):
        if len(ratios) > 1:
            mean = statistics.geometric_mean(each.value for each in ratios)
            error = math.hypot(*(each.error for each in ratios)) / len(ratios)
            print(f"lockstep / the fastest peer, {len(ratios)} {size}: {Estimate(mean, error)}")


if __name__ == "__main__":
    main()
