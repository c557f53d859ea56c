"""What a reply says of builds, boards and errors agrees with their makers' documents."""

import json
import random

from harness import TESTS, Case
from traces import Trace


def lacks_code(architecture):
    return f"A GPU with CUDA capability sm_{architecture} is not compatible with the current PyTorch installation.\n"


def table_of(gpu):
    return f"name, utilization.gpu [%]\n{gpu}, 0 %\n"


class Advice(Case):
    def says(self, text, wanted, unwanted):
        report = self.analyze(text)
        finding = report["findings"][0]
        said = " ".join([finding["severity"], report["verdict"], finding["summary"], finding["fix"], *report["notes"]])
        self.assertRegex(said, wanted)
        self.assertNotRegex(said, unwanted)

    def test_a_wheel_has_code_for_that_gpu(self):
        self.says(lacks_code(110), "cu130", "cu12")
        self.says(lacks_code(121), "cu130", "cu12|JetPack")
        self.says(lacks_code(120), "cu130.*before 580, put cu128", "cu126")
        self.says(lacks_code(61), "cu126", "cu130")
        for jetson in (72, 87):
            self.says(lacks_code(jetson), "wheel for this JetPack", "whl/")
        self.says(table_of("Orin (nvgpu)") + "AssertionError: Torch not compiled with CUDA enabled", "JetPack", "whl/")
        too_old = "UserWarning: The NVIDIA driver on your system is too old (found version 12060)."
        self.says(table_of("Orin (nvgpu)") + too_old, "Upgrade JetPack", "580|whl/")
        self.says(table_of("NVIDIA A10") + too_old, "580.*cu126", "JetPack")

    def test_a_dgx_spark_is_no_jetson(self):
        missing = "ImportError: libcuda.so.1: cannot open shared object file: No such file or directory"
        self.says(table_of("NVIDIA GB10") + missing, "libcuda", "l4t|JetPack")
        heading = "name, utilization.gpu [%], clocks.current.sm [MHz], clocks.max.sm [MHz]\n"
        self.says(heading + "NVIDIA GB10, 96 %, 513 MHz, 3003 MHz\n" * 9, "off the mains", "-rgc")
        self.says(heading + "NVIDIA A10, 96 %, 513 MHz, 3003 MHz\n" * 9, "-rgc", "mains")

    def test_each_xid_has_its_own_step(self):
        def xid(rest):
            return f"[482.5] NVRM: Xid (PCI:0000:01:00): {rest}\n"

        self.says(xid("94, Contained"), "^error.*Restart that program", "reboot")
        self.says(xid("92, High rate"), "^warning.*Nothing needs", "Reset")
        self.says(xid("32, Channel ID 8"), "Restart the program", "No program causes|Power")
        self.says(xid("145, RLW_CTRL Nonfatal XC0 i0"), "^warning.*not fatal", "Reset")
        self.says(xid("145, RLW_CTRL Fatal XC0 i0"), "^error.*Reset", "not fatal")
        self.says(xid("145, RLW_REMAP Nonfatal XC1 i0") + xid("154, GPU Reset Required"), "^error.*Reset", "not fatal")

    def test_an_error_is_what_its_name_says(self):
        self.says("jax.errors.JaxRuntimeError: INTERNAL: Failed to get configs", "Failed to get configs", "unknown")
        self.says("CUDA error at a.cu:4 code=401(cudaErrorIllegalState)", "wrong state", "A kernel faulted")
        self.says("CUDA error at a.cu:4 code=700(cudaErrorIllegalAddress)", "A kernel faulted", "wrong state")

    def test_a_missing_library_keeps_its_name(self):
        error = "ImportError: libcudnn.so.8: cannot open shared object file: No such file or directory"
        self.says(error, 'It said: "libcudnn.so.8: cannot', "bisect")

    def test_only_what_bisect_can_find_is_sent_there(self):
        self.says("RuntimeError: CUDA error: the launch timed out and was terminated", "watchdog", "bisect")
        self.says("nvcc fatal   : Unsupported gpu architecture 'compute_120'", "nvcc --version", "bisect")
        self.says("RuntimeError: CUDA error: an illegal memory access was encountered", "bisect", "watchdog")

    def test_tensorrt_11_has_no_flags_for_precision(self):
        kernel = "GPU activities:  99%  9s  100  90ms  90ms  90ms  volta_sgemm_128x64_nn\n"
        error = "[TRT] [E] Error Code 1: Cask\n"
        for version, wanted, unwanted in (("11.0.0", "AutoCast", "--fp16"), ("8.5.2", "--fp16", "^$")):
            text = f"&&&& RUNNING TensorRT.trtexec\n[I] TensorRT version: {version}\n{error}{kernel}"
            (fix,) = [found["fix"] for found in self.analyze(text)["findings"] if found["id"] == "fp32-math"]
            self.assertRegex(fix, wanted)
            self.assertNotRegex(fix, unwanted)

    def test_a_context_is_not_called_compiling(self):
        for name, words in (("host_sync.slow", "creating the CUDA context"), ("start.ptx_jit", "compiling")):
            report = self.report("analyze", TESTS / "recordings" / f"{name}.gpudiag")
            self.assertIn("compiling", report["ledger"][0]["parts_s"])
            saved = self.write("saved.json", json.dumps(report))
            self.assertRegex(self.gpudiag("analyze", saved)[0], rf"start-up .* {words} \d+%")

    def test_ranks_that_are_analysed_together_get_no_time_of_zero(self):
        for seed in range(12):
            chance, files = random.Random(seed), []
            on_host, ahead = chance.choice((0, 400, 9000)), chance.random() < 0.5
            for number in range(chance.choice((2, 4))):
                rank = Trace(clock=chance.choice((0, 1500, 10**7)) * number)
                for step in range(40):
                    rank.add("user_annotation", f"ProfilerStep#{step}", rank.now, on_host + 12)
                    rank.now += on_host
                    rank.launch(0, 3000), rank.launch(0, 20000 if number == 0 else 200, "ncclDevKernel_AllReduce")
                    ahead or rank.sync()
                files.append(self.write(f"{number}.json", rank.text(distributedInfo={"rank": number})))
            self.assertNotRegex(self.gpudiag("analyze", *files)[0].split("\n\n")[0], r"\b0 ns", seed)
            for finding in self.report("analyze", *files)["findings"]:
                self.assertNotRegex(finding["summary"], r"\b0 ns", seed)
