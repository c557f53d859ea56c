"""gpudiag warmup without a GPU: Jetson boards as sysfs trees, repeated runs, and the listing of GPU code."""

import os
import pwd
import shutil
import struct
import subprocess
import unittest

from harness import BUILD, DOUBLES, Case, ids, needs_tracer, warnings, native_only

ORIN = "306000000 612000000 918000000 1020000000"
# Release, model, SoC, devfreq folder, its steps; then the JetPack and the name of the SoC that must be given.
BOARDS = [
    (
        "32 (release), REVISION: 7.6",
        "NVIDIA Jetson Nano Developer Kit",
        "tegra210",
        "devices/57000000.gpu/devfreq/57000000.gpu",
        "76800000 614400000 921600000",
        "4.6",
        "Tegra X1",
    ),
    (
        "35 (release), REVISION: 4.1",
        "NVIDIA Jetson Xavier NX Developer Kit",
        "tegra194",
        "devices/17000000.gv11b/devfreq/17000000.gv11b",
        "114750000 510000000 1109250000",
        "5.1.2",
        "Xavier",
    ),
    (
        "35 (release), REVISION: 3.1",
        "Lanner EAI-I233",
        "tegra234",
        "devices/17000000.ga10b/devfreq/17000000.ga10b",
        ORIN,
        "5",
        "Orin",
    ),
    (
        "36 (release), REVISION: 4.7",
        "NVIDIA Jetson AGX Orin Developer Kit",
        "tegra234",
        "devices/platform/bus@0/17000000.gpu/devfreq/17000000.gpu",
        ORIN,
        "6.2.1",
        "Orin",
    ),
    (
        "39 (release), REVISION: 2.1",
        "NVIDIA Orin NX Developer Kit",
        "tegra234",
        "class/devfreq/17000000.gpu",
        ORIN,
        "7.2",
        "Orin",
    ),
    (
        "38 (release), REVISION: 4.0",
        "NVIDIA Jetson AGX Thor Developer Kit",
        "tegra264",
        "class/devfreq/gpu-gpc-0",
        "315000000 1386000000 1575000000",
        "7.1",
        "Thor",
    ),
]
MODES = """# < POWER_MODEL ID=0 NAME=commented >
< POWER_MODEL ID=0 NAME=15W >
GPU MAX_FREQ 612000000
< POWER_MODEL ID=2 NAME=MAXN_SUPER >
GPU MAX_FREQ -1
# < POWER_MODEL ID=2 NAME=commented >
< PM_CONFIG DEFAULT=0 >
"""


class Jetson(Case):
    def probe(self, board, low, high, mode):
        release, model, soc, folder, steps = board[:5]
        shutil.rmtree(self.folder / "root", ignore_errors=True)
        files = {
            "etc/nv_tegra_release": f"# R{release}, GCID: 1, BOARD: generic\n",
            "etc/nvpmodel.conf": MODES,
            "proc/device-tree/model": model + "\0",
            "proc/device-tree/compatible": f"nvidia,p3767\0nvidia,{soc}\0",
            "var/lib/nvpmodel/status": f"pmode:000{mode} fmode:quiet",
            f"sys/{folder}/available_frequencies": steps + "\n",
            "sys/class/devfreq/bwmgr/max_freq": "3199000000",
            "sys/class/devfreq/gpu-nvd-0/max_freq": "1692000000",
        }
        for name, step in (("min_freq", low), ("cur_freq", low), ("max_freq", high)):
            files[f"sys/{folder}/{name}"] = steps.split()[step] + "\n"
        for name, content in files.items():
            self.write("root/" + name, content)
        report = self.report("warmup", status=3, LD_LIBRARY_PATH=str(DOUBLES))
        return report["system"], next((f for f in report["findings"] if f["id"] == "low-clocks"), None)

    def test_each_board_and_its_clocks(self):
        for board in BOARDS:
            with self.subTest(board[1]):
                system, capped = self.probe(board, 1, 1, mode=0)
                self.assertEqual(
                    [system[key] for key in ("board", "jetpack", "soc", "power_mode")], [board[1], *board[5:], "15W"]
                )
                self.assertEqual(capped["severity"], "warning")
                self.assertRegex(capped["fix"], "nvpmodel -m 2.*across boots.*reboot")
                system, unlocked = self.probe(board, 0, -1, mode=2)
                self.assertEqual((system["power_mode"], unlocked["severity"]), ("MAXN_SUPER", "info"))
                self.assertIsNone(self.probe(board, -1, -1, mode=2)[1])

    def test_a_container_without_the_driver_is_told_of_the_runtime(self):
        for on_a_board in (False, True):
            self.write("root/proc/device-tree/compatible", "nvidia,tegra234\0" if on_a_board else "acme,board\0")
            for error in ("100", "999"):
                fix = self.report("usage", status=3, LD_LIBRARY_PATH=str(DOUBLES), DOUBLE_DRIVER=error)["findings"][0][
                    "fix"
                ]
                self.assertEqual(("--runtime=nvidia" in fix, "--gpus all" in fix), (on_a_board, not on_a_board), fix)

    def test_the_sudo_line_keeps_what_sudo_drops(self):
        page = self.gpudiag("explain", "no-trace-permission")[0]
        line = next(line for line in page.splitlines() if "sudo -E" in line).split(" gpudiag ")[0].strip()
        kept = dict(PYTHONPATH="/a b", PYTHONHOME="/c", LD_PRELOAD="libm.so.6", LD_LIBRARY_PATH="/d")
        seen = subprocess.check_output(
            ["sh", "-c", line.replace("sudo -E", "env -i") + " env"], env=dict(self.environment, **kept), text=True
        )
        self.assertLessEqual({f"{name}={value}" for name, value in kept.items()}, set(seen.splitlines()))

    def test_another_machine_is_no_jetson(self):
        self.assertNotIn("board", self.report("warmup", status=3, LD_LIBRARY_PATH=str(DOUBLES))["system"])


@needs_tracer
class Runs(Case):
    def shell(self, script, *options, **more):
        return self.report("warmup", *options, "--", "sh", "-c", script, **more)

    def test_it_runs_twice_or_as_told_and_says_so_first(self):
        runs = self.journal("runs")
        self.assertTrue(
            self.gpudiag("warmup", "--", "sh", "-c", "echo x >> runs")[1].startswith(
                "gpudiag: running the command 2 times"
            )
        )
        report = self.shell("echo x >> runs", "--runs", "3")
        self.assertEqual(len(runs()), 5)
        self.assertEqual({row["run"] for row in report["start_up"]}, {1, 2, 3})

    def test_fails_when_cold_is_not_said_of_a_command_that_always_fails(self):
        self.assertEqual(ids(self.shell("test -e warm || { touch warm; exit 1; }", status=4))[0], "fails-when-cold")
        self.assertEqual(ids(self.shell("exit 1", status=4)), ["command-failed"])

    def test_a_timeout_just_ends_each_run(self):
        self.assertEqual(warnings(self.shell(f"{DOUBLES}/double_program 5 hang", "--timeout", "1")), [])

    def test_a_command_fed_by_a_pipe_is_not_repeated(self):
        with self.write("data", "x").open() as data:
            feeder = subprocess.Popen(["cat"], stdin=data, stdout=subprocess.PIPE)
            done = subprocess.run([BUILD / "gpudiag", "warmup", "--", "cat"], stdin=feeder.stdout, capture_output=True)
            feeder.communicate()
        self.assertEqual((done.returncode, done.stdout), (2, b""))

    def test_cold_uses_an_empty_cache_and_spares_the_users(self):
        own = self.write(".nv/ComputeCache/index", "mine")
        seen = self.journal("seen")
        self.shell('ls "$CUDA_CACHE_PATH" >> seen; mkdir -p "$CUDA_CACHE_PATH"; touch "$CUDA_CACHE_PATH/new"', "--cold")
        self.assertEqual(seen(), ["new"])
        self.assertEqual(list(own.parent.iterdir()), [own])

    def test_sleep_lands_in_its_own_part(self):
        parts = {row["part"]: row["time_s"] for row in self.shell("sleep 1", "--runs", "1")["start_up"]}
        self.assertEqual(max(parts, key=parts.get), "sleep")

    @unittest.skipUnless(os.geteuid() == 0, "needs root")
    @native_only
    def test_under_sudo_it_primes_as_the_user_and_gives_them_its_files(self):
        user = pwd.getpwnam("nobody")
        self.folder.chmod(0o777)
        who = self.journal("who")
        self.gpudiag(
            "warmup",
            "--prime",
            "--json",
            "out",
            "--",
            "sh",
            "-c",
            'echo "$(id -u) ${CUDA_CACHE_PATH:+copy}" >> who; mkdir -p cache; touch cache/$(id -u) output',
            SUDO_UID=str(user.pw_uid),
        )
        self.assertEqual(who(), ["0 copy", f"{user.pw_uid} ", "0 copy"])
        self.assertEqual([path.stat().st_uid for path in self.folder.glob("cache/*")], [user.pw_uid])
        self.assertFalse((self.folder / "output").exists())
        self.assertEqual((self.folder / "out").stat().st_uid, user.pw_uid)


class GpuCode(Case):
    def library(self, name, *images, version=(0, 7)):
        """An ELF file with one container. Each image is a kind (1 is PTX, 2 machine code), a target and a size."""
        entries = b"".join(
            struct.pack("<HHIQ8xHHI32x", kind, 0x101, 64, size, *version, target) + bytes(size)
            for kind, target, size in images
        )
        section = self.write("section", struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries)
        path = self.write(name, "")
        subprocess.run(["objcopy", "--add-section", f".nv_fatbin={section}", "/bin/sh", path], check=True)

    def test_a_folder_for_orin_and_for_a_desktop(self):
        self.library("site/a/native.so", (2, 80, 4096), (2, 87, 4096))
        self.library("site/a/b/jit.so.1", (2, 86, 4096), (1, 86, 4096))
        self.library("site/desktop.so", (2, 80, 4096))
        self.library("site/stub.so", (2, 75, 1024))
        report = self.report("warmup", "--arch", "sm_87", "site")
        runs = {os.path.basename(row["file"]): row["runs"] for row in report["gpu_code"]}
        self.assertEqual(runs, {"native.so": "yes", "jit.so.1": "after JIT", "desktop.so": "no", "stub.so": "unknown"})
        self.assertEqual(sorted(warnings(report)), ["no-kernel-image", "ptx-jit"])
        self.assertEqual([found["fix"] for found in report["findings"] if "sm_87" not in found["fix"]], [])
        self.assertEqual(ids(self.report("warmup", "--arch", "8.9", "site")), [])

    def test_code_from_cuda_13_needs_a_driver_for_it(self):
        self.library("new.so", (2, 87, 4096), version=(8, 1))
        self.library("old.so", (2, 87, 4096), version=(7, 1))
        for more, of_the_new in (([], "no"), (["--cuda", "13.2"], "yes")):
            rows = self.report("warmup", "--arch", "sm_87", *more, "new.so", "old.so")["gpu_code"]
            self.assertEqual({row["file"]: row["runs"] for row in rows}, {"new.so": of_the_new, "old.so": "yes"})
        self.refuses("such as 12.6", "warmup", "--arch", "sm_87", "--cuda", "new", "new.so")

    def test_bad_input(self):
        self.refuses(
            "cut short", "warmup", "--arch", "87", self.write("cut.so", (DOUBLES / "libcuda.so.1").read_bytes()[:500])
        )
        self.refuses("such as sm_87", "warmup", "--arch", "orin", DOUBLES)
