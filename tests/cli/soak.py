"""100 million launches under --keep, against the doubles. It takes minutes, so it is no part of scripts/test:

cd tests/cli && python3 -m unittest soak
"""

import json
import os
import subprocess
import time
from pathlib import Path

from doubles import WithDoubles
from harness import BUILD, DOUBLES

LAUNCHES = int(os.environ.get("GPUDIAG_TEST_LAUNCHES", 10**8))


def resident(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


class Soak(WithDoubles):
    def test_memory_and_disk_stay_flat(self):
        (pieces := self.folder / "tmp").mkdir()
        report, samples = self.folder / "report.json", []
        flood = f"echo $$ > {self.folder}/pid; exec {DOUBLES}/double_flood {LAUNCHES}"
        command = [BUILD / "gpudiag", "run", "--keep", "10", "--json", report, "--", "sh", "-c", flood]
        with subprocess.Popen(command, env=dict(self.environment, GPUDIAG_TMPDIR=str(pieces))) as gpudiag:
            while gpudiag.poll() is None:
                time.sleep(1)
                try:
                    program = int((self.folder / "pid").read_text())
                    disk = sum(path.stat().st_size for path in pieces.rglob("*") if path.is_file())
                    samples.append((resident(gpudiag.pid), resident(program), disk))
                except (OSError, ValueError):
                    continue  # A piece was dropped meanwhile, or the program has ended.
        report = json.loads(report.read_text())
        print(f"{len(samples)} samples; {report['metrics']['steps']} of {LAUNCHES // 50} steps counted")
        quarter = len(samples) // 4
        self.assertGreater(quarter, 10)
        for what, values in zip(("gpudiag", "the program", "the disk"), zip(*samples)):
            peaks = [max(values[start : start + quarter]) / 2**20 for start in range(0, 4 * quarter, quarter)]
            print(f"{what}, most MiB in each quarter of the run:", *(f"{peak:.1f}" for peak in peaks))
            with self.subTest(what):
                # Steady growth would double it. How well times compress varies by a quarter with the load.
                self.assertLess(max(peaks[2:]), 1.5 * max(peaks[:2]))
        self.assertTrue(report["capture"]["complete"])
