#!/usr/bin/env python3
"""Runs every planted program on this machine's GPU, and prints predicted against measured savings.

Exits 0 if all is right, 1 if not, and 77 if there is no GPU.
"""

import argparse
import importlib.util
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import planted

SOURCES = Path(__file__).resolve().parent / "programs"
SKIPPED = 77


class Session:
    def __init__(self, build, folder, pattern):
        self.gpudiag = str(build / "gpudiag")
        self.programs = build / "tests" / "bin"
        self.folder = folder
        self.pattern = pattern
        self.failures = 0

    def wants(self, name, module=None):
        if not re.search(self.pattern, name):
            return False
        if module and not importlib.util.find_spec(module):
            print(f"{name:34}skipped: this Python has no {module}")
            return False
        return True

    def command(self, program, pytorch):
        if pytorch:
            return [sys.executable, str(SOURCES / "torch_faults.py"), program]
        return [str(self.programs / program)]

    def trace(self, name, command):
        report = self.folder / f"{name}.json"
        options = ["--json", str(report), "--save", str(self.folder / f"{name}.gpudiag"), "--timeout", "120"]
        done = subprocess.run([self.gpudiag, "run", *options, "--", *command], capture_output=True, text=True)
        if not report.exists():
            sys.exit(f"{name}: gpudiag exited {done.returncode}: {done.stderr}")
        return json.loads(report.read_text())

    def trace_if_faster(self, name, command, best):
        """Traces the command, and keeps the files and report of whichever run had the shorter steps."""
        report = self.trace("candidate", command)
        faster = best is None or report["metrics"]["step_s"] < best["metrics"]["step_s"]
        for extension in ("json", "gpudiag"):
            candidate = self.folder / f"candidate.{extension}"
            candidate.replace(self.folder / f"{name}.{extension}") if faster else candidate.unlink()
        return report if faster else best

    def row(self, name, text, wrong):
        self.failures += bool(wrong)
        print(f"{name:34}{text:68}{'; '.join(wrong) or 'ok'}", flush=True)

    def fault(self, fault):
        command = self.command(fault.program, fault.pytorch)
        variants = {"slow": command + ["slow"]}
        if fault.pytorch:
            variants["loaded"] = ["sh", "-c", shlex.join(command + ["load-model", "slow"]) + " && true"]
        # A shared host's speed can halve for seconds, so the two kinds of run alternate, and the best of each counts.
        times, reports = [], {}
        for _ in range(fault.runs):
            for arguments in [["slow"], ["fixed"]] if fault.whole_process else [["fixed", "slow", "fixed"]]:
                times += [line.split() for line in subprocess.check_output(command + arguments, text=True).splitlines()]
            for variant, arguments in variants.items():
                reports[variant] = self.trace_if_faster(f"{fault.name}.{variant}", arguments, reports.get(variant))
        slow, fixed = (min(float(s) for v, s in times if v == wanted) for wanted in ("slow", "fixed"))
        source = SOURCES / ("torch_faults.py" if fault.pytorch else f"{fault.program}.cu")
        mark = f"# fault: {fault.program}" if fault.pytorch else "// fault"
        marked = [n for n, line in enumerate(source.read_text().splitlines(), 1) if line.endswith(mark)]
        measured = {"slow_s": slow, "saving_s": slow - fixed, "file": source.name, "lines": marked}
        (self.folder / f"{fault.name}.measured.json").write_text(json.dumps(measured) + "\n")
        twin = planted.judge_twin(fault, self.trace(f"{fault.name}.fixed", command + ["fixed"]), measured)
        for variant, report in reports.items():
            first = (report["findings"] or [{"id": "-"}])[0]
            predicted = first.get("saving_s", 0)
            text = (
                f"{first['id']:22}{predicted * 1e3:8.1f} ms{measured['saving_s'] * 1e3:8.1f} ms"
                f"{predicted / measured['saving_s'] - 1:+9.1%}{report['metrics'].get('replay_error', 0):11.1%}"
            )
            self.row(f"{fault.name}.{variant}", text, planted.judge_fault(fault, report, measured) + twin)

    def healthy(self, name):
        pytorch = name.startswith("torch_")
        command = self.command(name[6:], True) + ["slow"] if pytorch else self.command("healthy", False) + [name]
        report = self.trace(name, command)
        self.row(name, " ".join(f["id"] for f in report["findings"]) or "-", planted.judge_healthy(name, report))

    def framework(self, name):
        command = [sys.executable, str(SOURCES / "frameworks.py"), name]
        plain = subprocess.run(command, capture_output=True, text=True)
        options = ["--json", str(self.folder / f"{name}.json"), "--save", str(self.folder / f"{name}.gpudiag")]
        traced = subprocess.run([self.gpudiag, "run", *options, "--", *command], capture_output=True, text=True)
        report = json.loads((self.folder / f"{name}.json").read_text())
        count = sum(k["count"] for k in report.get("top_kernels", []) if re.search("marked|sine", k["name"]))
        checks = {
            "kernels are missing": count == 25 and report["capture"]["complete"],
            "the output differs": plain.stdout and traced.stdout.startswith(plain.stdout),
            "the exit status differs": report["source"].get("exit_status") == plain.returncode == 7,
        }
        self.row(name, f"{count} of 25 kernels", [failure for failure, holds in checks.items() if not holds])

    def probe(self):
        start = time.monotonic()
        command = [self.gpudiag, "streams", "--streams", "4", "--require", "concurrency>=3", "--json", "-"]
        done = subprocess.run(command, capture_output=True, text=True)
        (self.folder / "probe.json").write_text(done.stdout)
        text = f"{time.monotonic() - start:.1f} s, concurrency {json.loads(done.stdout)['metrics'].get('concurrency')}"
        self.row("probe", text, [done.stderr] if done.returncode else [])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--keep", type=Path, help="a folder for the recordings, reports and measured savings")
    parser.add_argument("--only", default="", help="a regular expression for the programs to run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(arguments.build.resolve(), arguments.keep or Path(scratch), arguments.only)
        session.folder.mkdir(parents=True, exist_ok=True)
        if not session.programs.exists():
            print("skipped: the GPU programs were not built, as there is no nvcc")
            return SKIPPED
        check = subprocess.run([session.programs / "host_sync"], capture_output=True, text=True)
        if check.returncode != 0:
            print(f"skipped: there is no usable GPU ({check.stderr.strip()})")
            return SKIPPED
        print(f"{'program':34}{'first finding':22}{'predicted':>11}{'measured':>11}{'off by':>9}{'replay':>11}")
        for fault in planted.FAULTS:
            if session.wants(fault.name, "torch" if fault.pytorch else None):
                session.fault(fault)
        for name in planted.HEALTHY:
            if session.wants(name, "torch" if name.startswith("torch_") else None):
                session.healthy(name)
        for name in ("jax", "cupy", "triton"):
            if session.wants(name, name):
                session.framework(name)
        if session.wants("probe"):
            session.probe()
    return 1 if session.failures else 0


if __name__ == "__main__":
    sys.exit(main())
