#!/usr/bin/env python3
"""Plants each cost of a cold start in a real program, and checks what `gpudiag warmup` says on this machine's GPU."""

import importlib.util
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import suite

SOURCES = suite.SOURCES / "start_up"
TORCH_START = [sys.executable, str(SOURCES / "torch_start.py")]
COMPILERS = {"cupy": ("CuPy", "CUPY_CACHE_DIR"), "jax": ("XLA", "JAX_COMPILATION_CACHE_DIR")}


def wall_time(command, variables):
    start = time.monotonic()
    subprocess.run(command, env=dict(os.environ, **variables), check=True)
    return time.monotonic() - start


def parts(report, run=1):
    return {row["part"]: row["time_s"] for row in report["start_up"] if row["run"] == run}


class Warmup(suite.Suite):
    def warmup(self, name, *arguments, **variables):
        return self.ask(name, "warmup", *arguments, **variables)

    def expect(self, finding_id, report, library, saving=None):
        finding = next((f for f in report["findings"] if f["id"] == finding_id), {"evidence": {}})
        named = finding["evidence"].get("library", "nothing")
        text, right = f"names {named}", bool(re.search(library, named))
        if saving:
            text += f"; predicts {finding.get('saving_s', 0):.3f} s, measured {saving:.3f} s"
            right &= abs(finding.get("saving_s", 0) / saving - 1) <= 0.1
        self.check(finding_id, text, right)

    def fresh(self):
        return tempfile.mkdtemp(dir=self.scratch)

    def compiled_code(self, architecture):
        other = "75" if architecture // 10 != 7 else "90"
        targets = {
            "ptx": f"compute_{architecture},code=compute_{architecture}",
            "native": f"compute_{architecture},code=sm_{architecture}",
            "other": f"compute_{other},code=sm_{other}",
        }

        def build(name):
            (self.scratch / name).mkdir()
            subprocess.run(
                [
                    "nvcc",
                    "-std=c++17",
                    "-shared",
                    "-Xcompiler=-fPIC",
                    f"-gencode=arch={targets[name]}",
                    SOURCES / "planted.cu",
                    "-o",
                    self.scratch / name / "libplanted.so",
                ],
                check=True,
            )
            return {"LD_LIBRARY_PATH": f"{self.scratch / name}:{os.environ.get('LD_LIBRARY_PATH', '')}"}

        ptx, native, wrong = ThreadPoolExecutor().map(build, targets)
        program = self.scratch / "program"
        subprocess.run(
            ["g++", "-xc++", SOURCES / "main.cu", f"-L{self.scratch}/ptx", "-lplanted", "-o", program], check=True
        )

        def saving(slow, fast):
            return statistics.median(wall_time(program, slow()) - wall_time(program, fast) for _ in range(3))

        kept = dict(ptx, CUDA_CACHE_PATH=self.fresh())
        self.expect(
            "ptx-jit",
            self.warmup("ptx_jit", "--", program, **kept),
            "libplanted",
            saving(lambda: dict(ptx, CUDA_CACHE_PATH=self.fresh()), native),
        )
        self.warmup("native", "--", program, **native)
        self.confirm_fix("ptx-jit", "ptx_jit", "native")
        primed = self.warmup("primed", "--prime", "--", program, **dict(ptx, CUDA_CACHE_PATH=self.fresh()))
        compiling = [parts(primed, run)["jit"] for run in (1, 2)]
        self.check("prime", f"compiling took {compiling} s", compiling[1] < compiling[0] / 10)
        lost = dict(ptx, CUDA_CACHE_DISABLE="1")
        self.expect(
            "jit-cache-lost",
            self.warmup("jit_cache_lost", "--", program, **lost),
            "libplanted",
            saving(lambda: lost, kept),
        )
        self.expect(
            "no-kernel-image", self.warmup("no_kernel_image", "--runs", "1", "--", program, **wrong), "libplanted"
        )
        eager = self.warmup(
            "module_loading",
            "--runs",
            "1",
            "--",
            self.build / "tests/bin/cublas_sync",
            "fixed",
            CUDA_MODULE_LOADING="EAGER",
        )
        self.expect("module-loading", eager, "libcublas")

    def pytorch(self):
        report = self.warmup("ordinary", "--", *TORCH_START, "none")
        start = report["metrics"]["start_up_s"]
        warnings = [f["id"] for f in report["findings"] if f["severity"] != "info"]
        unexplained = parts(report)["unexplained"] / start
        self.check(
            "ordinary start",
            f"{start:.2f} s, {unexplained:.1%} unexplained, warnings: {warnings}",
            unexplained < 0.1 and not warnings,
        )
        data = self.scratch / "data"
        data.write_bytes(os.urandom(64 << 20))
        os.sync()
        for part in ("sleep", "cpu", "disk"):
            began = time.monotonic()
            run = parts(self.warmup(part, "--runs", "1", "--", *TORCH_START, part, data))
            wall = time.monotonic() - began
            # The rest of the start varies with the host's speed, so the planted second is looked at alone.
            extra = parts(self.warmup("range", "--range", "planted", self.keep / f"{part}.gpudiag"))[part]
            self.check(
                f"1 s of {part}",
                f"{extra:.3f} s in its part; the parts sum to {sum(run.values()):.2f} s of "
                f"{wall:.2f} s with the report",
                abs(extra - 1) <= 0.1 and run[part] >= extra and 0.9 < sum(run.values()) / wall <= 1,
            )
        self.expect(
            "autotuning", self.warmup("autotuning", "--runs", "1", "--", *TORCH_START, "autotuning"), "libcudnn"
        )
        triton = self.warmup("triton", "--runs", "1", "--", *TORCH_START, "triton", TRITON_CACHE_DIR=self.fresh())
        self.expect("framework-compile", triton, "Triton")
        cold = self.warmup("cold", "--cold", "--runs", "2", "--", *TORCH_START, "none")
        self.expect("cold-disk", cold, "libtorch|libcu|libnccl")

    def fatbins(self, torch_folder):
        self.warmup("site_packages", torch_folder.parent)
        began = time.monotonic()
        listing = self.warmup("site_packages", torch_folder.parent)["gpu_code"]
        taken = time.monotonic() - began
        self.check("site-packages", f"{len(listing)} files with GPU code in {taken:.2f} s", taken < 2)

        def disagrees(row):
            names = subprocess.run(["cuobjdump", "-lelf", "-lptx", row["file"]], capture_output=True, text=True).stdout
            theirs = {
                ("compute_" if kind == "ptx" else "sm_") + n
                for n, kind in re.findall(r"sm_(\d+[af]?)\.(ptx|cubin)", names)
            }
            # cuobjdump does not mark code for a family of GPUs.
            difference = {t.rstrip("f") for t in theirs} ^ {t.rstrip("f") for t in row["targets"].split()}
            return difference and f"{Path(row['file']).name} {difference}"

        rows = [row for row in listing if re.search(r"/(torch|nvidia)/.*\.so", row["file"])]
        wrong = [name for name in ThreadPoolExecutor(8).map(disagrees, rows) if name]
        self.check(
            "cuobjdump",
            f"agrees on {len(rows) - len(wrong)} of {len(rows)} libraries {wrong or ''}",
            rows and not wrong,
        )

    def run(self):
        probe = self.warmup("probe")
        self.check("probe", probe["verdict"].split(". This")[0], "probe_stages" in probe)
        if shutil.which("nvcc") and self.wants("code"):
            self.compiled_code(int(probe["devices"][0]["compute_capability"].replace(".", "")))
        if self.wants("pytorch", "torch"):
            self.pytorch()
        for module, (name, cache) in COMPILERS.items():
            if self.wants(module, module):
                command = [sys.executable, suite.SOURCES / "programs" / "frameworks.py", module]
                report = self.warmup(module, "--runs", "1", "--", *command, **{cache: self.fresh()})
                self.expect("framework-compile", report, name)
        if shutil.which("cuobjdump") and self.wants("fatbins", "torch"):
            self.fatbins(Path(importlib.util.find_spec("torch").origin).parent)


if __name__ == "__main__":
    Warmup.main()
