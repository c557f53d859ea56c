"""Runs the programs of tests/doubles many times, under each sanitizer that they were built with."""

import os
from concurrent.futures import ThreadPoolExecutor

from harness import DOUBLES, Case

RUNS = int(os.environ.get("GPUDIAG_TEST_RUNS", "50"))


def builds_of(program, plain=False):
    sanitized = sorted(tracer.with_name(program) for tracer in DOUBLES.glob("*/libgpudiag-tracer.so"))
    for path in sanitized:
        tracer = [f"{api}_INJECTION64_PATH={path.parent}/libgpudiag-tracer.so" for api in ("CUDA", "NVTX")]
        # TSan cannot start under the address randomisation of recent kernels.
        yield ["setarch", "-R", "env", *tracer, str(path)]
    if plain or not sanitized:
        yield [str(DOUBLES / program)]


class Repeated(Case):
    def setUp(self):
        super().setUp()
        # A sanitizer's own handler would be the program's, which the tracer leaves in charge.
        options = f"handle_segv=0:handle_sigbus=0:handle_sigfpe=0:detect_leaks=0:log_path={self.folder}/sanitizer"
        self.environment.update({f"{tool}_OPTIONS": options for tool in ("ASAN", "UBSAN", "TSAN")})
        self.environment["TSAN_OPTIONS"] += ":atexit_sleep_ms=0"

    def always(self, expected, run):
        with ThreadPoolExecutor(8) as pool:
            outcomes = list(pool.map(run, range(RUNS)))
        self.assertEqual([log.read_text() for log in self.folder.glob("sanitizer*")][:1], [])
        self.assertEqual([outcome for outcome in outcomes if outcome != expected], [])
