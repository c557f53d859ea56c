#!/usr/bin/env python3
"""Traces planted programs with each CUPTI that scripts/fetch-cuptis has fetched. All must tell the same."""

import sys

import planted
from suite import SKIPPED, Suite, first_finding, line_marked, warnings


class Cuptis(Suite):
    def check_light(self, name, library):
        """After 10 s it records in full again, for 0.3 s, and must then match calls and kernels as before."""
        command = [self.build / "cuptis" / "bin" / "host_sync", *["slow"] * 150]
        report = self.ask(name, "run", "--light", "--timeout", "22", "--", *command, GPUDIAG_CUPTI=str(library))
        ids = [finding["id"] for finding in report["findings"]]
        span = report["metrics"].get("span_s", 0)
        of_a_burst = "--light" in " ".join(report["notes"]) and 0 < span < 0.5
        self.check(name, f"{' '.join(ids)} in {span:.2f} s", "host-sync" in ids and of_a_burst)

    def check_window(self, name, library):
        """Some of these fall into the driver's start, or into the making of the context."""
        command, wrong = [self.build / "cuptis" / "bin" / "host_sync", *["slow"] * 4], []
        for delay in ("0.05", "0.15", "0.3", "0.5"):
            report = self.ask(f"{name}.{delay}", "run", "--delay", delay, "--", *command, GPUDIAG_CUPTI=str(library))
            if report["source"].get("exit_status") != 0 or "host-sync" not in warnings(report):
                wrong.append(f"{delay}: {report['verdict']}")
        self.row(name, "four delays", wrong)

    def run(self):
        libraries = sorted(self.build.glob("cuptis/*/libcupti.so.*"))
        if not libraries:
            print("skipped: scripts/fetch-cuptis has not run")
            sys.exit(SKIPPED)
        for library in libraries:
            for case, check in (("light", self.check_light), ("window", self.check_window)):
                if self.wants(name := f"{case}.{library.parent.name}"):
                    check(name, library)
        for fault in planted.FAULTS:
            program = self.build / "cuptis" / "bin" / fault.program
            if fault.pytorch or not program.exists():
                continue
            line, kernels = line_marked(f"programs/{fault.program}.cu", "// fault"), None
            for library in libraries:
                name = f"{fault.program}.{library.parent.name}"
                if not self.wants(name):
                    continue
                report = self.ask(name, "run", "--timeout", "60", "--", program, "slow", GPUDIAG_CUPTI=str(library))
                finding, count = first_finding(report), report["metrics"].get("kernels")
                kernels = kernels or count
                checks = {
                    "the capture is incomplete": report["capture"]["complete"],
                    "another count of kernels": count == kernels,
                    "another finding": finding["id"] in fault.ids,
                    "another line": line in [site.get("line") for site in finding["sites"]],
                }
                self.row(
                    name, f"{finding['id']}, {count} kernels", [what for what, holds in checks.items() if not holds]
                )


if __name__ == "__main__":
    Cuptis.main()
