"""The real tracer, on a double of CUPTI, through every way of ending: fifty times under each sanitizer."""

import os
import shutil
import signal
import subprocess
import sys
import time

from harness import BUILD, DOUBLES, EMULATED, ids, needs_tracer, wait_for, native_only
from sanitized import Repeated, builds_of

# How each ends: the signal or status, and whether the capture is known to be whole.
ENDINGS = {
    "exit": ({"exit_status": 0}, True),
    "segfault": ({"signal": signal.SIGSEGV}, True),
    "abort": ({"signal": signal.SIGABRT}, True),
    "term": ({"signal": signal.SIGTERM}, True),
    "pthread_exit": ({"exit_status": 0}, True),
    "fork": ({"exit_status": 0}, True),
    "fork-exec": ({"exit_status": 0}, True),
    "kill": ({"signal": signal.SIGKILL}, False),
    "_exit": ({"exit_status": 0}, False),
    "exec": ({"exit_status": 0}, False),
}
WORKERS = f"""import ctypes, multiprocessing, sys
def work():
    cuda = ctypes.CDLL("{DOUBLES}/libcupti.so.13")
    cuda.double_init()
    for _ in range(3):
        cuda.double_launch(10)
    cuda.double_wait_for_flush()
if __name__ == "__main__":
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work)
    worker.start()
    worker.join()
"""


@needs_tracer
class Endings(Repeated):
    def programs(self):
        return ([*command, "3"] for command in builds_of("double_program"))

    def outcome(self, *command, **options):
        report = self.report("run", "--timeout", "60", "--", *command, status=None, **options)
        ending = {key: value for key, value in report["source"].items() if key in ("signal", "exit_status")}
        return report["metrics"]["kernels"], (ending, report["capture"]["complete"])

    def test_every_kernel_is_kept(self):
        for program in self.programs():
            for ending, expected in ENDINGS.items():
                if ending == "pthread_exit" and ("/thread/" in program[-2] or EMULATED):
                    continue  # TSan's own thread keeps such a process alive, and qemu's root has no libgcc_s for it.
                with self.subTest(ending=ending, program=program):
                    self.always((3, expected), lambda _: self.outcome(*program, ending))

    def test_ctrl_c_gives_a_whole_capture(self):
        for program in self.programs():
            self.always((3, ({"signal": signal.SIGINT}, True)), lambda _: self.outcome(*program, "interrupt"))

    @native_only
    def test_multiprocessing_in_each_start_method(self):
        script = self.write("workers.py", WORKERS)
        for method, whole in {"fork": False, "forkserver": False, "spawn": True}.items():
            self.always((3, ({"exit_status": 0}, whole)), lambda _: self.outcome(sys.executable, "-S", script, method))

    def test_make_to_shell_to_python_to_binary(self):
        if not shutil.which("make"):
            self.skipTest("there is no make")
        for program in self.programs():
            self.write("start.py", f"import subprocess\nsubprocess.run({program + ['exit']})")
            self.write("Makefile", f"all:\n\t@true && {sys.executable} -S start.py\n")
            self.always((3, ({"exit_status": 0}, True)), lambda _: self.outcome("make"))

    @native_only
    def test_a_child_that_outlives_the_parent(self):
        for program in self.programs():

            def run(n):
                script = f"{' '.join(program)} hang > /dev/null 2>&1 & echo $! > {n}"
                try:
                    return self.outcome("sh", "-c", script)
                finally:
                    os.kill(int((self.folder / str(n)).read_text()), signal.SIGKILL)

            self.always((3, ({"exit_status": 0}, False)), run)

    @native_only
    def test_a_child_that_has_not_started_cuda_yet_is_no_unused_gpu(self):
        report = self.report("run", "--", "sh", "-c", "sleep 60 > /dev/null 2>&1 & echo $! > pid")
        os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL)
        self.assertEqual(ids(report), ["capture-incomplete"])

    def test_the_pieces_outlive_gpudiag(self):
        for program in self.programs():

            def run(n):
                folder = self.write(f"{n}-{time.monotonic_ns()}/made", "").parent
                script = f"kill -9 $PPID; {' '.join(program)} exit; touch {folder}/done"
                subprocess.run(
                    [BUILD / "gpudiag", "run", "--", "sh", "-c", script],
                    env=dict(self.environment, GPUDIAG_TMPDIR=str(folder)),
                )
                wait_for((folder / "done").exists)
                return self.report("analyze", *folder.glob("gpudiag-*/*.gpudiag"))["metrics"]["kernels"]

            self.always(3, run)

    def in_own_mounts(self, mounts):
        """A prefix for gpudiag, which then sees these file systems."""
        if subprocess.run(
            ["unshare", "-rm", "mount", "-t", "tmpfs", "none", self.folder], capture_output=True
        ).returncode:
            self.skipTest("this user may not mount")
        for name in mounts:
            (self.folder / name).mkdir(exist_ok=True)
        script = "".join(f"mount -t tmpfs -o {options} none {name} && " for name, options in mounts.items())
        return ["unshare", "-rm", "sh", "-c", script + 'exec "$@"', "sh"]

    def test_a_noexec_or_read_only_temp_folder_and_a_read_only_home(self):
        places = {"HOME": str(self.folder / "home"), "GPUDIAG_TMPDIR": str(self.folder / "tmp")}
        for mounts in ({"tmp": "noexec"}, {"tmp": "ro"}, {"home": "ro"}, {"home": "ro", "tmp": "noexec"}):
            prefix, program = self.in_own_mounts(mounts), next(self.programs())
            self.always(
                (3, ({"exit_status": 0}, True)), lambda _: self.outcome(*program, "exit", prefix=prefix, **places)
            )

    def test_a_full_disk_stops_the_recording_and_not_the_program(self):
        prefix = self.in_own_mounts({"tmp": "size=16k"})
        for program in self.programs():

            def run(_):
                script = f"cat /dev/zero > tmp/fill 2> /dev/null; exec {' '.join(program)} exit"
                report = self.report("run", "--", "sh", "-c", script, prefix=prefix, GPUDIAG_TMPDIR="tmp")
                return ids(report), "disk" in report["findings"][0]["summary"]

            self.always((["capture-incomplete"], True), run)
