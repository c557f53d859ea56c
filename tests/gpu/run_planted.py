#!/usr/bin/env python3
"""Runs every planted program on this machine's GPU, and prints predicted against measured savings."""

import json
import re
import shlex
import subprocess
import sys
import time

import planted
import suite

SOURCES = suite.SOURCES / "programs"


class Planted(suite.Suite):
    def command(self, program, pytorch):
        if pytorch:
            return [sys.executable, str(SOURCES / "torch_faults.py"), program]
        return [str(self.programs / program)]

    def trace(self, name, command):
        return self.ask(name, "run", "--timeout", "120", "--", *command)

    def trace_if_faster(self, name, command, best):
        """Traces the command, and keeps the files and report of whichever run had the shorter steps."""
        report = self.trace("candidate", command)
        faster = best is None or report["metrics"]["step_s"] < best["metrics"]["step_s"]
        for extension in ("json", "gpudiag", "txt"):
            candidate = self.keep / f"candidate.{extension}"
            candidate.replace(self.keep / f"{name}.{extension}") if faster else candidate.unlink()
        return report if faster else best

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
        (self.keep / f"{fault.name}.measured.json").write_text(json.dumps(measured) + "\n")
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
        options = ["--json", str(self.keep / f"{name}.json"), "--save", str(self.keep / f"{name}.gpudiag")]
        traced = subprocess.run([self.gpudiag, "run", *options, "--", *command], capture_output=True, text=True)
        report = json.loads((self.keep / f"{name}.json").read_text())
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
        (self.keep / "probe.json").write_text(done.stdout)
        text = f"{time.monotonic() - start:.1f} s, concurrency {json.loads(done.stdout)['metrics'].get('concurrency')}"
        self.row("probe", text, [done.stderr] if done.returncode else [])

    def run(self):
        print(f"{'program':34}{'first finding':22}{'predicted':>11}{'measured':>11}{'off by':>9}{'replay':>11}")
        for fault in planted.FAULTS:
            if self.wants(fault.name, "torch" if fault.pytorch else None):
                self.fault(fault)
        for name in planted.HEALTHY:
            if self.wants(name, "torch" if name.startswith("torch_") else None):
                self.healthy(name)
        for name in ("jax", "cupy", "triton"):
            if self.wants(name, name):
                self.framework(name)
        if self.wants("probe"):
            self.probe()


if __name__ == "__main__":
    Planted.main()
