"""gpudiag skew, on generated traces of several GPUs and ranks."""

import json
import random

from harness import Case, ids, warnings


class Trace:
    def __init__(self, clock=0):
        self.events, self.now, self.free, self.clock = [], 0, {}, clock

    def add(self, category, name, start, length, **arguments):
        event = {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": start + self.clock, "dur": length}
        self.events.append(dict(event, args=arguments))

    def launch(self, gpu, length, name="layer", category="kernel", not_before=0):
        start = max(self.now + 5, self.free.get(gpu, 0) + 1, not_before)
        number = len(self.events) + 1
        self.add("cuda_runtime", "cudaLaunchKernel", self.now, 5, correlation=number)
        self.add(category, name, start, length, correlation=number, device=gpu, context=gpu + 1, stream=7 + gpu)
        self.now, self.free[gpu] = self.now + 6, start + length

    def sync(self):
        end = max(self.now, *self.free.values()) + 2
        self.add("cuda_runtime", "cudaEventSynchronize", self.now, end - self.now)
        self.now = end + 1

    def text(self, **more):
        return json.dumps({"traceEvents": self.events, **more})


def steps(step):
    trace = Trace()
    for _ in range(20):
        step(trace)
        trace.sync()
    return trace.text().encode()


class OneProcess(Case):
    def skew(self, step):
        return self.report("skew", "-", stdin=steps(step))

    def test_serial_enqueue_is_not_said_of_interleaved_launches(self):
        in_turn = self.skew(lambda t: [t.launch(gpu, 9) for gpu in (0, 1) for _ in range(200)])
        self.assertEqual(warnings(in_turn)[0], "serial-enqueue")
        self.assertNotIn("launch-bound", ids(in_turn))
        self.assertAlmostEqual(in_turn["metrics"]["skew_s"], 200 * 6e-6)
        self.assertNotIn("serial-enqueue", ids(self.skew(lambda t: [t.launch(n % 2, 9) for n in range(400)])))

    def test_load_imbalance(self):
        self.assertEqual(warnings(self.skew(lambda t: [t.launch(0, 5000), t.launch(1, 500)])), ["load-imbalance"])
        self.assertEqual(warnings(self.skew(lambda t: [t.launch(0, 5000), t.launch(1, 4500)])), [])

    def test_device_dependency_needs_copies_between_the_gpus(self):
        def model(trace, copy):
            trace.launch(0, 5000)
            trace.launch(0, 10, copy, "gpu_memcpy")
            trace.sync()
            trace.launch(1, 5000, "head")

        self.assertIn("device-dependency", ids(self.skew(lambda t: model(t, "Memcpy PtoP"))))
        self.assertNotIn("device-dependency", ids(self.skew(lambda t: model(t, "Memcpy DtoD"))))


class Ranks(Case):
    def skew(self, seed, delay, present=range(8)):
        chance = random.Random(seed)
        ranks = [Trace(clock=chance.randrange(10_000_000)) for _ in range(8)]
        for _ in range(30):
            for number, rank in enumerate(ranks):
                rank.launch(0, 5000 + chance.randrange(100) + (delay if number == 5 else 0))
            end = max(rank.free[0] for rank in ranks) + 300
            for rank in ranks:
                rank.launch(0, end - rank.free[0] + chance.randrange(10), "ncclKernel_AllReduce")
        for number in present:
            self.write(f"runs/{number}", ranks[number].text(distributedInfo={"rank": number}))
        return self.report("skew", "runs")

    def test_the_straggler_is_named_across_clock_offsets_and_only_if_there_is_one(self):
        for seed in range(5):
            finding = self.skew(seed, 2000)["findings"][0]
            self.assertEqual((finding["id"], finding["evidence"]["rank"]), ("straggler", 5))
            self.assertAlmostEqual(finding["evidence"]["delay_s"] / (30 * 0.002), 1, delta=0.05)
            self.assertNotIn("straggler", ids(self.skew(seed, 0)))

    def test_a_missing_rank_is_reported(self):
        report = self.skew(0, 2000, present=[0, 1, 5, 6])
        self.assertEqual(report["findings"][0]["evidence"]["rank"], 5)
        self.assertIn("2, 3, 4", " ".join(report["notes"]))
