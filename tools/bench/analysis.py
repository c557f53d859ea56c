"""How fast, and in how much memory, large inputs become a report. It needs no GPU."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Optional

from inputs import repeat_export, repeat_trace
from measure import Bench, Command, Run

SEED = Path(__file__).resolve().parents[2] / "tests" / "recordings" / "torch_launch_bound.slow.gpudiag"


def recording(bench: Bench, **settings: int) -> Path:
    words = [f"{name}={value}" for name, value in settings.items()]
    path = bench.scratch / ",".join(words)
    if not path.exists():
        if settings.get("ranks", 1) > 1:
            path.mkdir()
        subprocess.run([bench.build / "tools" / "bench" / "bin" / "repeat", SEED, path, *words], check=True)
    return path


def compare(bench: Bench, title: str, commands: dict[str, Command]) -> tuple[dict[str, float], dict[str, float], Run]:
    """Gives the seconds and the MiB of each, and a run of the first."""
    runs = bench.interleave(commands)
    seconds = bench.medians(f"{title}, seconds", runs, lambda one: one.seconds)
    return (
        seconds,
        bench.medians(f"{title}, MiB", runs, lambda one: one.peak_bytes / 2**20),
        next(iter(runs.values()))[0],
    )


def torch_trace(bench: Bench, seed: Path) -> None:
    path = bench.scratch / "large.json"
    if not path.exists():
        repeat_trace(seed, path, 10**9)
    load = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)"
    commands: dict[str, Command] = {
        "gpudiag": [bench.gpudiag, "analyze", path],
        "json.load": [sys.executable, "-c", load, path],
    }
    seconds, memory, _ = compare(bench, "A torch.profiler trace of 1 GB", commands)
    bench.target("time over json.load's", seconds["gpudiag"] / seconds["json.load"], 1 / 11)
    bench.target("memory over the file's size", memory["gpudiag"] * 2**20 / path.stat().st_size, 0.25)


def nsys_export(bench: Bench, seed: Path, nsys: str) -> None:
    path = bench.scratch / "large.sqlite"
    if not path.exists():
        repeat_export(seed, path, 10**6)
    seconds, _, _ = compare(
        bench,
        "An export of a million kernels",
        {"gpudiag": [bench.gpudiag, "analyze", path], "nsys analyze": [nsys, "analyze", path]},
    )
    bench.target("time over nsys analyze's", seconds["gpudiag"] / seconds["nsys analyze"], 0.333)


def large_recording(bench: Bench) -> None:
    commands = bench.builds("analyze", recording(bench, launches=10**7), before=["taskset", "-c", "0,1"])
    seconds, memory, _ = compare(bench, "A recording of 10 million launches, on two cores", commands)
    bench.against_earlier("time", seconds, 1)
    bench.against_earlier("memory", memory, 1)
    bench.target("seconds", seconds["gpudiag"], 20)
    bench.target("MiB", memory["gpudiag"], 700)


def long_logs(bench: Bench) -> None:
    samples = SEED.parents[1] / "logs"
    training = "".join(f"10:00:00,{i:03} INFO train.py:88] step {i} loss={i / 997:.4f} lr=3e-4\n" for i in range(999))
    tactics = "".join(
        f"[01/01/2025-10:00:00] [V] [TRT] Tactic: {i * 7919:#018x} Time: {i / 997:.5f}\n" for i in range(999)
    )
    heading, _, rows = (samples / "smi.csv").read_text().partition("\n")
    logs = {
        "a training log that ends in an error": ("", training, (samples / "error-out-of-memory.txt").read_text()),
        "trtexec --verbose": ("", tactics, (samples / "trtexec-8.log").read_text()),
        "tegrastats": ("", (samples / "tegrastats.log").read_text(), ""),
        "nvidia-smi's table": ("", (samples / "smi-table.txt").read_text(), ""),
        "nvidia-smi -q": ("", (samples / "smi-query.txt").read_text(), ""),
        "nvidia-smi's CSV": (heading + "\n", rows, ""),
    }
    path = bench.scratch / "long.log"
    for title, (head, body, tail) in logs.items():
        path.write_text(head + body * (10**8 // len(body)) + tail)
        commands = bench.builds("analyze", path, before=["taskset", "-c", "0,1"])
        bench.against_earlier("time", compare(bench, f"100 MB of {title}, on two cores", commands)[0], 1)


def scaling(bench: Bench) -> None:
    bases = {"launches": 500_000, "streams": 4, "threads": 4, "sites": 500, "nodes": 2000, "ranks": 50}
    for name, base in bases.items():
        usual = {"launches": 10_000 if name == "ranks" else 500_000}
        question = "skew" if name == "ranks" else "analyze"
        most = 2 if name == "nodes" else 12
        commands: dict[str, Command] = {
            str(size): [bench.gpudiag, question, recording(bench, **{**usual, name: size})]
            for size in (base, 10 * base)
        }
        for what, figures in zip(("time", "memory"), compare(bench, f"Ten times the {name}", commands)[:2]):
            bench.target(f"times the {what}", figures[str(10 * base)] / figures[str(base)], most)


def ranks(bench: Bench) -> None:
    delay = 500
    commands: dict[str, Command] = {
        name: [bench.gpudiag, "skew", "--json", "-", recording(bench, ranks=1024, delay=late)]
        for name, late in {"a straggler": delay, "none": 0}.items()
    }
    runs = bench.interleave(commands)
    bench.medians("1,024 ranks of 10,000 kernels, seconds", runs, lambda one: one.seconds)
    bench.target("GiB", max(one.peak_bytes for each in runs.values() for one in each) / 2**30, 1)
    named = {
        name: [f["evidence"] for f in json.loads(each[0].output)["findings"] if f["id"] == "straggler"]
        for name, each in runs.items()
    }
    bench.target("stragglers named where there is none", len(named["none"]), 0)
    found = [one["delay_s"] / one["collectives"] * 1e6 for one in named["a straggler"] if one["rank"] == 1]
    bench.target("error of the planted rank's delay", abs(sum(found) / delay - 1), 0.05)


def many_ranks(bench: Bench) -> None:
    """The seed's step has 49 launches."""
    commands: dict[str, Command] = {
        f"{count:,} ranks": [bench.gpudiag, "skew", recording(bench, ranks=count, launches=4900, delay=500)]
        for count in (1024, 100)
    }
    seconds, memory, _ = compare(bench, "Ranks of 100 steps", commands)
    bench.target("times as long as 100 ranks", seconds["1,024 ranks"] / seconds["100 ranks"], 12)
    bench.target("GiB", memory["1,024 ranks"] / 1024, 2)


def real_ranks(bench: Bench, given: Path) -> None:
    longer = bench.scratch / "longer ranks"
    if not longer.exists():
        longer.mkdir()
        for seed in given.iterdir():
            repeat_trace(seed, longer / seed.name, 10**8)
    load = "import json, os, sys\nfor name in sys.argv[1:]: json.load(open(name))\nos._exit(0)"
    for title, folder in (("as they are", given), ("each repeated to 100 MB", longer)):
        commands: dict[str, Command] = {
            "gpudiag": [bench.gpudiag, "skew", folder],
            "json.load": [sys.executable, "-c", load, *sorted(folder.iterdir())],
        }
        seconds, _, _ = compare(bench, f"The traces of a real job's ranks, {title}", commands)
        bench.target("of the time that Python takes to parse them", seconds["gpudiag"] / seconds["json.load"], 0.1)


def measure_analysis(bench: Bench, trace: Optional[Path], export: Optional[Path]) -> None:
    if bench.wants("analysis.torch_trace"):
        torch_trace(bench, trace) if trace else print("skipped: the torch.profiler benchmark needs --trace")
    if bench.wants("analysis.nsys_export"):
        nsys_export(bench, export, bench.nsys) if export and bench.nsys else print(
            "skipped: the Nsight Systems benchmark needs --export and --nsys"
        )
    for case in (large_recording, long_logs, scaling, ranks, many_ranks):
        if bench.wants(f"analysis.{case.__name__}"):
            case(bench)
