#!/usr/bin/env python3
"""Copies the binary alone into an empty folder, and checks that it traces PyTorch and runs every probe.

It takes the binary out of a tarball in the build folder's `packages`, if there is one for this machine.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from suite import SOURCES, Suite, first_finding


class Alone(Suite):
    def run(self):
        binary = self.scratch / "empty" / "gpudiag"
        binary.parent.mkdir()
        package = next(self.build.glob(f"packages/*{platform.machine()}.tar.gz"), None)
        if package:
            with tarfile.open(package) as archive:
                binary.write_bytes(
                    archive.extractfile(next(n for n in archive.getnames() if n.endswith("bin/gpudiag"))).read()
                )
        else:
            shutil.copyfile(self.gpudiag, binary)
        binary.chmod(0o755)
        print(f"the binary is from {Path(package or self.gpudiag).name}")
        self.gpudiag, os.environ["XDG_CACHE_HOME"] = binary, str(self.scratch / "cache")
        if self.wants("pytorch", "torch"):
            report = self.ask(
                "alone", "run", "--", sys.executable, SOURCES / "programs" / "training.py", "gpu-bound", "0.5"
            )
            self.check(
                "pytorch",
                f"{report['metrics']['kernels']} kernels",
                report["metrics"]["kernels"] and report["capture"]["complete"],
            )
        self.probes("")
        self.hide_cupti()
        report = self.ask("alone.hidden", "run", "--", self.programs / "host_sync", "slow")
        self.check(
            "no-cupti",
            first_finding(report).get("summary", "")[:66],
            "no CUPTI" in first_finding(report).get("summary", ""),
        )
        self.probes("no-cupti.")

    def hide_cupti(self):
        """From here on gpudiag runs where every libcupti is covered by an empty file."""
        places = ["/usr", "/opt", *Path("/usr/local").glob("cuda*/lib*"), sys.prefix]
        found = subprocess.run(["find", "-H", *places, "-name", "libcupti*.so*"], capture_output=True, text=True)
        files = {os.path.realpath(path) for path in found.stdout.splitlines() if os.path.isfile(path)}
        covers = "".join(f"mount --bind /dev/null {shlex.quote(path)} && " for path in files)
        script = shlex.quote(covers + 'exec "$@"')
        wrapper = self.scratch / "without-cupti"
        wrapper.write_text(
            f'#!/bin/sh\nexec unshare -{"m" if os.geteuid() == 0 else "rm"} sh -c {script} sh {self.gpudiag} "$@"\n'
        )
        wrapper.chmod(0o755)
        self.gpudiag = wrapper

    def probes(self, prefix):
        tables = {"warmup": "probe_stages", "streams": "stream_scaling", "skew": "skew_ways", "usage": "chain"}
        for question, table in tables.items():
            report = self.ask(f"alone.{prefix}{question}", question)
            errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
            self.check(prefix + question, report["verdict"][:66], table in report and not errors)


if __name__ == "__main__":
    Alone.main()
