#!/usr/bin/env python3
"""Copies the binary alone into an empty folder, and checks that it traces PyTorch and runs every probe.

It takes the binary out of a tarball in the build folder's `packages`, if there is one for this machine.
"""

import platform
import shutil
import sys
import tarfile
from pathlib import Path

from suite import SOURCES, Suite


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
        self.gpudiag, cache = binary, {"XDG_CACHE_HOME": str(self.scratch / "cache")}
        if self.wants("pytorch", "torch"):
            report = self.ask(
                "alone", "run", "--", sys.executable, SOURCES / "programs" / "training.py", "gpu-bound", "0.5", **cache
            )
            self.check(
                "pytorch",
                f"{report['metrics']['kernels']} kernels",
                report["metrics"]["kernels"] and report["capture"]["complete"],
            )
        for question, table in {
            "warmup": "probe_stages",
            "streams": "stream_scaling",
            "skew": "skew_ways",
            "usage": "chain",
        }.items():
            for name, variables in {question: {}, f"{question}.no-cupti": {"GPUDIAG_CUPTI": "/nowhere"}}.items():
                if self.wants(name):
                    report = self.ask(f"alone.{name}", question, **cache, **variables)
                    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
                    self.check(name, report["verdict"][:66], table in report and not errors)


if __name__ == "__main__":
    Alone.main()
