#!/usr/bin/env python3
"""Traces planted programs with each CUPTI that scripts/fetch-cuptis has fetched. All must tell the same."""

import sys

import planted
from suite import SKIPPED, Suite, first_finding, line_marked


class Cuptis(Suite):
    def check_light(self, name, library):
        """After 10 s it records in full again, and must then get the calls too."""
        command = [self.build / "cuptis" / "bin" / "host_sync", *["slow"] * 100]
        report = self.ask(name, "run", "--light", "--timeout", "13", "--", *command, GPUDIAG_CUPTI=str(library))
        ids = [finding["id"] for finding in report["findings"]]
        self.check(name, " ".join(ids), "host-sync" in ids and "--light" in " ".join(report["notes"]))

    def run(self):
        libraries = sorted(self.build.glob("cuptis/*/libcupti.so.*"))
        if not libraries:
            print("skipped: scripts/fetch-cuptis has not run")
            sys.exit(SKIPPED)
        for library in libraries:
            if self.wants(name := f"light.{library.parent.name}"):
                self.check_light(name, library)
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
