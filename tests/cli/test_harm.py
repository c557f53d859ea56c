"""The tracer must not harm a program, whatever that does meanwhile, and must own up if it does."""

import os
import shutil
import signal
import subprocess
import sys

from harness import DOUBLES, Case, ids, native_only, needs_tracer
from sanitized import Repeated, builds_of

PROGRAM = str(DOUBLES / "double_program")
PYTHONS = os.environ.get("GPUDIAG_TEST_PYTHONS", sys.executable).split()
CUDA = f'import ctypes\ncuda = ctypes.CDLL("{DOUBLES}/libcupti.so.13")\n'
SHUTDOWN = f"""{CUDA}import atexit, os, signal, threading, time, _ctypes
def calls(depth):
    calls(depth - 1) if depth else (cuda.double_launch(0), cuda.double_synchronize(), time.sleep(0.001))
def loads():
    _ctypes.dlclose(ctypes.CDLL("{DOUBLES}/libplugin_first.so")._handle)
def forever(body):
    while True:
        body()
def start():
    cuda.double_init()
    for body in (lambda: calls(200), lambda: calls(3), loads):
        threading.Thread(target=forever, args=(body,), daemon=True).start()
    signal.signal(signal.SIGUSR1, lambda *_: None)
    for _ in range(5):
        os.kill(os.getpid(), signal.SIGUSR1)
        os.waitpid(os.fork() or os._exit(0), 0)
start() if os.getpid() % 4 else atexit.register(cuda.double_init)
"""


@needs_tracer
class Stress(Repeated):
    def setUp(self):
        super().setUp()
        for number in range(80):
            shutil.copy(DOUBLES / f"libplugin_{'other' if number % 2 else 'first'}.so", self.folder / f"{number}.so")

    def ending(self, *command):
        source = self.report("run", "--timeout", "60", "--", *command, status=None)["source"]
        return source.get("exit_status"), source.get("signal")

    def test_dlopen_dlclose_fork_signals_and_exit_at_once(self):
        for program in builds_of("double_stress", plain=True):
            self.always((0, None), lambda _: self.ending(*program, "everything", self.folder))

    @native_only
    def test_a_dlopen_that_stays_open(self):
        shutil.copy(self.folder / "0.so", self.folder / "last.so")
        needed = [*(self.folder / f"{number}.so" for number in range(60, 80)), "./last.so"]
        subprocess.run(["g++", "-shared", "-Wl,--no-as-needed", "-o", "top.so", *needed], cwd=self.folder, check=True)
        script = 'cd $(mktemp -d -p .) && mkfifo last.so && exec "$@"'
        for program in builds_of("double_stress", plain=True):
            self.always(
                (0, None), lambda _: self.ending("sh", "-c", script, "sh", *program, "slow-dlopen", self.folder)
            )

    @native_only
    def test_python_shuts_down_beside_all_that(self):
        script = self.write("shutdown.py", SHUTDOWN)
        for python in PYTHONS:
            self.always((0, None), lambda _: self.ending(python, "-S", "-Wignore", script))

    def test_a_library_that_was_unloaded_keeps_its_names(self):
        report = self.report("run", "--", DOUBLES / "double_stress", "one-after-another", self.folder)
        sites = next(finding for finding in report["findings"] if finding["id"] == "host-sync")["sites"]
        self.assertEqual({site["function"] for site in sites}, {"first_work", "other_work"})


@needs_tracer
class OwnFaults(Case):
    def setUp(self):
        super().setUp()
        self.environment.update(LD_LIBRARY_PATH=str(DOUBLES), DOUBLE_DRIVER="0")

    def test_a_fault_in_the_tracer_is_not_the_programs(self):
        report = self.report("run", "--", PROGRAM, "3", "tracer-crash", status=4)
        self.assertEqual((ids(report)[0], report["source"]["signal"]), ("tracer-breaks-command", signal.SIGSEGV))
        self.assertIn("gpudiag's tracer crashed", report["verdict"])
        self.assertNotIn("command-failed", ids(report))
        self.assertEqual(ids(self.report("run", "--", PROGRAM, "3", "segfault", status=4))[0], "command-failed")

    @native_only
    def test_the_programs_own_handler_still_runs_whenever_it_was_set(self):
        steps = ["import faulthandler; faulthandler.enable()", "cuda.double_init()"]
        faults = {
            "cuda.double_crash_in_flush(); cuda.double_wait_for_flush()": "tracer-breaks-command",
            "ctypes.string_at(0)": "command-failed",
        }
        for fault, wanted in faults.items():
            for order in (steps, steps[::-1]):
                script = CUDA + "\n".join([*order, fault])
                output, errors = self.gpudiag("run", "--", sys.executable, "-c", script, status=4)
                self.assertIn(wanted, output)
                self.assertIn("Fatal Python error: Segmentation fault", errors)

    def test_warmup_does_not_blame_the_cold_for_it(self):
        def first_finding(first_run, *options):
            (self.folder / "warm").unlink(missing_ok=True)
            script = f"test -e warm || {{ touch warm; {first_run}; }}"
            return ids(self.report("warmup", *options, "--", "sh", "-c", script, status=4))[0]

        self.assertEqual(first_finding(f"{PROGRAM} 3 tracer-crash"), "tracer-breaks-command")
        self.assertEqual(first_finding(f"{PROGRAM} 3 shy"), "command-failed")
        self.assertEqual(first_finding(f"{PROGRAM} 3 shy", "--runs", "2"), "command-failed")
        cold = f'cache=${{CUDA_CACHE_PATH:-own.cache}}; {PROGRAM} 3 exit; ! mkdir "$cache"'
        self.assertEqual(ids(self.report("warmup", "--", "sh", "-c", cold, status=4))[0], "fails-when-cold")

    @native_only
    def test_on_a_jetson_cupti_is_first_tried_in_a_child(self):
        self.write("root/etc/nv_tegra_release", "# R38 (release), REVISION: 4.0, GCID: 1, BOARD: generic")
        report = self.report("run", "--", PROGRAM, "3", "exit", DOUBLE_CUPTI_ERROR="crash")
        self.assertEqual((report["source"]["exit_status"], ids(report)[0]), (0, "no-trace-permission"))
        self.assertIn("ran untraced", report["findings"][0]["summary"])
        self.assertEqual(self.report("run", "--", PROGRAM, "3", "exit")["metrics"]["kernels"], 3)

    def test_a_cupti_that_would_start_is_named(self):
        (self.folder / "working").mkdir()
        working = shutil.copy(DOUBLES / "libcupti.so.13", self.folder / "working")
        variables = {"DOUBLE_CUPTI_ERROR": "15", "LD_LIBRARY_PATH": f"{DOUBLES}:{self.folder}/working"}
        fix = self.report("run", "--no-redact", "--", PROGRAM, "3", "exit", **variables)["findings"][0]["fix"]
        self.assertIn(f"GPUDIAG_CUPTI={working}", fix)
        fix = self.report("run", "--", PROGRAM, "3", "exit", DOUBLE_CUPTI_ERROR="15")["findings"][0]["fix"]
        self.assertNotIn("does start", fix)

    def test_cuptis_refusals_are_named(self):
        for code, cause in enumerate(["hypervisor", "confidential", "mining", "MIG", "SLI", "WSL"], 40):
            report = self.report("run", "--", PROGRAM, "3", "exit", DOUBLE_CUPTI_ERROR=str(code))
            self.assertIn(cause, report["findings"][0]["summary"])

    @native_only
    def test_a_worker_that_only_looks_for_a_gpu_loses_nothing(self):
        worker = "import os\nif not os.fork(): cuda.double_init(); {}; cuda.double_wait_for_flush(); os._exit(0)\n"
        for work, complete in {"pass": True, "cuda.double_launch(1)": False}.items():
            script = CUDA + worker.format(work) + "os.wait(); cuda.double_init(); cuda.double_launch(1)"
            self.assertEqual(self.report("run", "--", sys.executable, "-c", script)["capture"]["complete"], complete)
