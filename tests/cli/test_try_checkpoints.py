"""What `try` makes of files that real PyTorch has saved."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import TESTS
from test_try_frameworks import RealFramework

CASES = {
    "results": {
        **dict.fromkeys(("rounded", "quicker", "configured", "reordered", "transposed")),
        "renamed": "out.pt holds other arrays",
        "reshaped": "out.pt holds other arrays",
        "misread": "out.pt differs",
        "shuffled": "out.pt differs",
        "labels": '"labels" in out.pt differs',
        "fewer": '"labels" in out.pt holds other arrays',
        "features": '"features" in out.pt differs',
        "texts": '"texts" in out.pt differs',
        "by_file": '"by_file" in out.pt differs',
        "found": '"found boxes" in out.pt holds other arrays',
        "accuracy": "0.400000 for 0.900000 in out.pt",
        "f1": "0.300000 for 0.800000 in out.pt",
        "correct": "160 for 360 in out.pt",
    },
    "views": {"spoiled": "out.pt differs"},
    "rare": {"other": "160 for 360 in out.pt"},
    "list": {"rounded": None, "other": "out.pt differs"},
    "model": {"laid_out": None, "spoiled": "out.pt differs"},
}


class OnAnyVersion:
    def outcome(self, kind, change):
        script = f'[ -n "$FAST" ] || sleep 1; cp {kind}.${{FAST:-plain}}.pt out.pt'
        return self.report("try", "--runs", "9", "--with", f"FAST={change}", "--", "sh", "-c", script)["changes"][-1]

    def test_keys_shapes_and_plain_values_count_but_not_times_or_settings(self):
        subprocess.run([self.python, TESTS / "cli/saved_results.py"], cwd=self.folder, check=True)
        cases = [(kind, change) for kind, changes in CASES.items() for change in changes]
        with ThreadPoolExecutor(4) as pool:
            rows = list(pool.map(lambda case: self.outcome(*case), cases))
        for (kind, change), row in zip(cases, rows):
            with self.subTest(kind=kind, change=change):
                if CASES[kind][change]:
                    self.assertEqual(row["outcome"], "wrong-results", row)
                    self.assertIn(CASES[kind][change], row["reason"])
                else:
                    self.assertRegex(row.get("results", ""), "^(the same|differ by [^;]*)$", row)
                    self.assertNotEqual(row["outcome"], "wrong-results", row)
        self.assertIn("out.pt could not be compared", self.outcome("views", "laid_out")["results"])


class JetPack5(OnAnyVersion, RealFramework):
    name = "jetpack5"


class Newest(OnAnyVersion, RealFramework):
    name = "newest"
