"""gpudiag usage with no input, on a double of the driver and on made-up Python environments."""

import sys

from harness import DOUBLES, Case, ids, warnings


class Machine(Case):
    def probe(self, mode="0", status=0, **variables):
        python = self.write("python", f'#!/bin/sh\nPYTHONPATH={self.folder}/site exec {sys.executable} -S "$@"\n')
        python.chmod(0o755)
        variables.update(LD_LIBRARY_PATH=str(DOUBLES), DOUBLE_DRIVER=mode, KUBERNETES_SERVICE_HOST="")
        return self.report("usage", "--python", python, status=status, **variables)

    def load_module(self):
        self.write("root/proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  390.77  Tue\n")

    def install_torch(self, cuda):
        self.write("site/torch/version.py", f"__version__ = '1.0.0'\ncuda: Optional[str] = {cuda!r}\nhip = None\n")

    def test_a_working_gpu_overrules_missing_plumbing(self):
        report = self.probe()
        self.assertEqual((ids(report), report["metrics"]), ([], {"devices_used": 1}))

    def test_the_first_broken_link_is_named(self):
        self.write("root/sys/module/nouveau/version", "")
        self.assertRegex(self.probe("100", status=3)["findings"][0]["summary"], "^The nouveau module")
        self.load_module()
        self.write("root/.dockerenv", "")
        self.assertRegex(self.probe("100", status=3)["findings"][0]["summary"], "container was started without")
        self.write("root/dev/nvidiactl", "")
        causes = {"34": "stub-driver", "802": "no-device-access", "803": "driver-mismatch", "804": "driver-mismatch"}
        for mode, finding in {**causes, "999": "no-device-access", "wrong": "gpu-fault"}.items():
            self.assertEqual(ids(self.probe(mode, status=3)), [finding], mode)

    def test_a_driver_that_hangs_gives_a_finding(self):
        self.load_module()
        report = self.report("usage", "--timeout", "1", status=3, LD_LIBRARY_PATH=str(DOUBLES), DOUBLE_DRIVER="hang")
        self.assertEqual(ids(report)[0], "no-device-access")
        self.assertIn("did not answer", report["findings"][0]["summary"])

    def test_devices_hidden_only_if_they_work_without_the_variable(self):
        self.assertEqual(ids(self.probe("0", status=3, CUDA_VISIBLE_DEVICES="")), ["devices-hidden"])
        self.assertEqual(ids(self.probe("100", status=3, CUDA_VISIBLE_DEVICES="")), ["no-driver"])

    def test_driver_too_old_names_both_versions_and_the_least_driver(self):
        self.load_module()
        self.install_torch("10.0.130")
        finding = self.probe(DOUBLE_DRIVER_CUDA="9010")["findings"][0]
        self.assertEqual(finding["id"], "driver-too-old")
        self.assertRegex(finding["summary"], r"CUDA 10\.0.*410\.48.*390\.77.*CUDA 9\.1")

    def test_neither_a_newer_minor_version_nor_a_missing_driver_is_too_old(self):
        self.install_torch("12.8")
        self.assertEqual(ids(self.probe(DOUBLE_DRIVER_CUDA="12020")), [])
        self.assertEqual(ids(self.probe("100", status=3, DOUBLE_DRIVER_CUDA="9010")), ["no-driver"])

    def test_cpu_only_build_warns_unless_it_lies_beside_a_cuda_build(self):
        self.write("site/jaxlib-0.5.0.dist-info/METADATA", "")
        self.assertEqual(warnings(self.probe()), ["cpu-only-build"])
        self.install_torch("12.1")
        self.assertEqual(warnings(self.probe()), [])
        self.install_torch(None)
        self.assertEqual(warnings(self.probe()), ["cpu-only-build"])

    def test_each_framework_gives_its_cuda(self):
        for name in ("jaxlib-0.5.0", "jax_cuda12_plugin-0.5.0", "cupy_cuda11x-13.0", "onnxruntime_gpu-1.20"):
            self.write(f"site/{name}.dist-info/METADATA", "")
        self.write("site/onnxruntime/capi/libonnxruntime_providers_cuda.so", "")
        self.write("site/onnxruntime/capi/build_and_package_info.py", "cuda_version = '12.2'\n")
        build = "build_info = OrderedDict([('cuda_version', '12.5.1'), ('is_cuda_build', True)])\n"
        self.write("site/tensorflow/python/platform/build_info.py", build)
        found = {row["name"]: row["cuda_version"] for row in self.probe()["frameworks"]}
        self.assertEqual(found, {"TensorFlow": "12.5", "JAX": "12.0", "CuPy": "11.0", "ONNX Runtime": "12.2"})

    def test_a_python_that_cannot_run_is_refused(self):
        self.refuses("--python", "usage", "--python", "/nowhere")
