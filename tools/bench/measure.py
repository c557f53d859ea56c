"""Runs commands side by side, and prints each figure beside its target."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence, Union

Command = Sequence[Union[str, Path]]
PATIENCE_S = 180


@dataclass
class Run:
    seconds: float
    peak_bytes: int
    output: str
    timed_out: bool

    def result(self, index: int = 0) -> float:
        """A number from the line that the program begins with "result"."""
        line = re.search(r"^result (.*)", self.output, re.M)
        return float(line[1].split()[index]) if line else sys.exit(f"No result came within {PATIENCE_S} s.")


def run(command: Command) -> Run:
    with tempfile.TemporaryFile() as errors:
        start = time.monotonic()
        child = subprocess.Popen(
            ["timeout", "-k", "5", str(PATIENCE_S), *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        # An nsys without its importer records, and then fails.
        timed_out = time.monotonic() - start >= PATIENCE_S
        if child.returncode != 0 and "result" not in output and not timed_out:
            errors.seek(0)
            sys.exit(f"{command} exited {child.returncode}: {errors.read().decode(errors='replace')}")
        return Run(time.monotonic() - start, usage.ru_maxrss * 1024, output, timed_out)


@dataclass
class Bench:
    build: Path
    scratch: Path
    rounds: int
    pattern: str
    nsys: Optional[str]
    earlier: Optional[Path]
    missed: int = 0

    @property
    def gpudiag(self) -> Path:
        return self.build / "gpudiag"

    def builds(self, *arguments: Union[str, Path], before: Command = ()) -> dict[str, Command]:
        """The same command of this build and, if there is one, of the earlier."""
        binaries = {"earlier build": self.earlier, "gpudiag": self.gpudiag}
        return {name: [*before, binary, *arguments] for name, binary in binaries.items() if binary}

    def against_earlier(self, what: str, figures: dict[str, float], most: float) -> None:
        if "earlier build" in figures:
            self.target(f"{what} over the earlier build's", figures["gpudiag"] / figures["earlier build"], most)

    def wants(self, name: str) -> bool:
        return bool(re.search(self.pattern, name))

    def interleave(self, commands: dict[str, Command]) -> dict[str, list[Run]]:
        """Each round runs every command once, so that a machine whose speed drifts is fair to all. Every other
        round goes backwards, since a command may be slowed by what the one before it left behind."""
        runs: dict[str, list[Run]] = {name: [] for name in commands}
        for round_ in range(self.rounds):
            for name, command in list(commands.items())[:: -1 if round_ % 2 else 1]:
                if name not in runs:
                    continue
                runs[name].append(run(command))
                if runs[name][-1].timed_out:
                    print(f"  MISSED  {name} did not end within {PATIENCE_S} s, and is left out", flush=True)
                    self.missed += 1
                    del runs[name]
                    continue
                print(f"    ran {name} in {runs[name][-1].seconds:.1f} s", file=sys.stderr, flush=True)
        return runs

    def medians(self, title: str, runs: dict[str, list[Run]], figure: Callable[[Run], float]) -> dict[str, float]:
        print(title)
        medians = {}
        for name, each in runs.items():
            values = [figure(one) for one in each]
            medians[name] = statistics.median(values)
            print(f"  {name:24}{medians[name]:10.4g}   ({min(values):.4g} to {max(values):.4g})", flush=True)
        return medians

    def target(self, what: str, value: float, most: float) -> None:
        self.missed += value > most
        print(f"  {'met   ' if value <= most else 'MISSED'}  {what}: {value:.3f}, at most {most:g}", flush=True)
