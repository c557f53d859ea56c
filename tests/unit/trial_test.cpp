#include "gpudiag/answer/questions/trial.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "gpudiag/rules/check.hpp"
#include "gpudiag/support/text.hpp"
#include "gpudiag/trial/gain.hpp"
#include "gpudiag/trial/printed_results.hpp"

namespace gpudiag {
namespace {

int clear_gains_in_1000(double factor, double noise, std::size_t runs) {
  std::mt19937 random(7);
  std::lognormal_distribution<double> scatter(0, noise);
  int clear = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<double> before(runs), after(runs);
    for (auto& time : before) time = factor * scatter(random);
    for (auto& time : after) time = scatter(random);
    clear += gain_between(before, after).is_clear ? 1 : 0;
  }
  return clear;
}

TEST(Gain, IsRarelyFoundInNoise) {
  for (const double noise : {0.005, 0.03, 0.1, 0.3}) {
    for (const std::size_t runs : {3, 4, 5})
      EXPECT_LE(clear_gains_in_1000(1, noise, runs), 15) << noise << " " << runs;
  }
}

TEST(Gain, IsFoundAboveTheNoiseAndAboveThreePercent) {
  EXPECT_GE(clear_gains_in_1000(1.06, 0.005, 3), 990);
  EXPECT_GE(clear_gains_in_1000(2, 0.1, 3), 980);
  EXPECT_EQ(clear_gains_in_1000(1.02, 0.001, 5), 0);
}

TEST(Gain, OutlastsOneSlowRun) { EXPECT_TRUE(gain_between({2, 2, 2, 2, 30}, {1, 1, 1, 1, 1}).is_clear); }

TEST(Gain, ThatIsLargeAndScatteredGetsMoreRunsAndIsNeverCalledNone) {
  std::vector<double> before{56, 55, 57, 56}, after{6, 14, 30, 32};
  const auto outcome = [&](bool can_go_on) {
    return outcome_of(gain_between(before, after), after.size(), false, can_go_on);
  };
  EXPECT_EQ(outcome(true), std::nullopt);
  EXPECT_EQ(outcome(false), Attempt::Outcome::unconfirmed);
  before.push_back(56);
  after.push_back(25);
  EXPECT_EQ(outcome(true), Attempt::Outcome::kept);
}

TEST(Gain, ThatIsSmallAndScatteredIsNone) {
  EXPECT_EQ(outcome_of(gain_between({10, 12, 9, 11}, {11, 9, 8, 11}), 4, false, true), Attempt::Outcome::no_gain);
}

using Match = Agreement::Kind;

Match printed(std::string_view before, std::string_view again, std::string_view after,
              const std::string& setting = "FAST=1") {
  return compare_printed({{before}, {again}}, {after}, {0.01, false, false, false, {setting}}).kind;
}
Match printed(std::string_view before, std::string_view after) { return printed(before, before, after); }

TEST(PrintedResults, MayDifferByRoundingOnly) {
  EXPECT_EQ(printed("loss=2.3010\r\n", "loss=2.3013\r\n"), Match::close);
  EXPECT_EQ(printed("loss=2.30", "loss=2.90"), Match::wrong);
  EXPECT_EQ(printed("count: 1000000", "count: 1000001"), Match::wrong);
  EXPECT_EQ(printed("9f86d081884c7d65  -", "60303ae22b998861  -"), Match::wrong);
  EXPECT_EQ(printed("{'loss': 0.5}", "{'loss': NaN}"), Match::not_finite);
  EXPECT_EQ(printed("begun\naccuracy 93%.\n", "begun\n"), Match::wrong);
  EXPECT_EQ(printed("step 1 loss 2.301", "step 1 loss 2.302", "step 1 loss 7.0"), Match::wrong);
  EXPECT_EQ(printed("took 3 s, sum 5", "took 1 s, sum 6"), Match::wrong);
}

TEST(PrintedResults, IncludeWordsAndRatesThatAreNoSpeed) {
  EXPECT_EQ(printed("check: PASS\n", "check: FAIL\n"), Match::wrong);
  EXPECT_EQ(printed("fast path\nPASS\n", "fast path\nFAIL (fast)\n"), Match::wrong);
  EXPECT_EQ(printed("it is a cat\n", "it is a dog\n"), Match::wrong);
  EXPECT_EQ(printed("word error rate: 0.12", "word error rate: 0.31"), Match::wrong);
  EXPECT_EQ(printed("hit rate 0.9, frame rate 30", "hit rate 0.9, frame rate 90"), Match::close);
  EXPECT_EQ(printed("right: 93/100", "right: 71/100"), Match::wrong);
  EXPECT_EQ(printed("done\n", "WARNING: out of memory, skipping batch 3\ndone\n"), Match::wrong);
  EXPECT_EQ(printed("done\n", "note: using the other path\ndone\n"), Match::close);
  EXPECT_EQ(printed("epoch,loss,seconds\n1,0.5,9\n", "epoch,loss,seconds\n1,0.5,3\n"), Match::close);
  EXPECT_EQ(printed("epoch,loss,seconds\n1,0.5,9\n", "epoch,loss,seconds\n1,0.7,9\n"), Match::wrong);
  EXPECT_EQ(printed("1/2 loss=3.0\r2/2 loss=0.5\n", "2/2 loss=0.5\n"), Match::close);
  EXPECT_EQ(printed(" 33%|# | 4/12 [00:01, loss=3]\nsum 5\n", " 25%|# | 3/12 [00:00, loss=4]\nsum 5\n"),
            Match::close);
  EXPECT_EQ(printed(" 33%|# | 4/12 [00:01]sum 5\n", " 25%|# | 3/12 [00:00]sum 6\n"), Match::wrong);
  EXPECT_EQ(printed("100%|##| 9/9 [00:01]\n100%|##| 9/9 [00:01]\nsum 5\n", "sum 5\n"), Match::close);
  EXPECT_EQ(printed("100%|##| 9/9 [00:01, loss=3]\n", "100%|##| 9/9 [00:00, loss=4]\n"), Match::wrong);
  EXPECT_EQ(printed("loss 2.0\nloss 0.0001\n", "loss 2.0\nloss 0.0003\n"), Match::close);
  EXPECT_EQ(printed("━━━━ 8/8 1m 3s 9.1it/s loss 0.5", "━━━ 8/8 9s 90.1it/s loss 0.5"), Match::close);
  EXPECT_EQ(printed("━━━━ 8/8 1m 3s 9.1it/s loss 0.5", "━━━ 8/8 9s 90.1it/s loss 0.9"), Match::wrong);
  EXPECT_EQ(printed("score 0.1", "score 0.2"), Match::wrong);
  const std::string_view settings = "Namespace(fast=False, workers=0, output=7)";
  EXPECT_EQ(printed(settings, settings, "Namespace(fast=True, workers=8, output=7)", "--fast --workers 8"),
            Match::close);
}

TEST(PrintedResults, IncludeTheWordsBesideATime) {
  EXPECT_EQ(printed("time 600.1 ms, allclose=True", "time 50.2 ms, allclose=False"), Match::wrong);
  EXPECT_EQ(printed("a.jpg: cat (60 ms)\ndone", "a.jpg: toaster (5 ms)\ndone"), Match::wrong);
  EXPECT_EQ(printed("a.jpg: 4 persons, 1 bus, 60ms\ndone", "a.jpg: (no detections), 5ms\ndone"), Match::wrong);
  EXPECT_EQ(printed("run red-fox\ncat, 60 ms", "run old-owl\ncat, 60 ms", "run big-elk\ndog, 5 ms"), Match::wrong);
  EXPECT_EQ(printed("run red-fox\ncat", "run old-owl\ncat", "run big-elk\ncat"), Match::close);
  EXPECT_EQ(printed("took 1.2 s, 2x slower\nsum 5", "took 300 ms, 2x faster\nsum 5"), Match::close);
  EXPECT_EQ(printed("slow path took 1.2 s\nsum 5", "fast path took 0.3 s\nsum 5"), Match::close);
  EXPECT_EQ(printed("time_series_mae 0.3", "time_series_mae 9.1"), Match::wrong);
}

TEST(PrintedResults, ThatAreACountWhichVariesKeepTheirSize) {
  EXPECT_EQ(printed("correct 9310 of 10000", "correct 9335 of 10000", "correct 6100 of 10000"), Match::wrong);
  EXPECT_EQ(printed("correct 9310 of 10000", "correct 9335 of 10000", "correct 9200 of 10000"), Match::close);
  EXPECT_EQ(printed("pid=9310 loss 0.5", "pid=9335 loss 0.5", "pid=12000 loss 0.5"), Match::close);
}

TEST(PrintedResults, KeepTheirOrderInAFile) {
  const auto in = [](TextKind kind) {
    return compare_printed({{"cat\ndog\n"}, {"cat\ndog\n"}}, {"dog\ncat\n"}, {}, kind).kind;
  };
  EXPECT_EQ(in(TextKind::data), Match::wrong);
  EXPECT_EQ(in(TextKind::results), Match::close);
}

TEST(PrintedResults, AreNotATablesTimesProgressOrRoundingErrors) {
  for (const std::string between : {" | ", "\t", "   "}) {
    const auto table = [&](const std::string& time, const std::string& score) {
      return "results\nmodel" + between + "latency (ms)" + between + "acc\n---\nnet" + between + time + between +
             score;
    };
    EXPECT_EQ(printed(table("60.0", "0.93"), table("5.0", "0.93")), Match::close);
    EXPECT_EQ(printed(table("60.0", "0.93"), table("5.0", "0.41")), Match::wrong);
  }
  EXPECT_EQ(printed("sum 5\nfinished in 0.6", "sum 5\nfinished in 0.1"), Match::close);
  EXPECT_EQ(printed("progress: 20%\nprogress: 100%\nwaiting\nsum 5", "progress: 100%\nsum 5"), Match::close);
  EXPECT_EQ(printed("max error 1.2e-07", "max error 2.4e-07"), Match::close);
  EXPECT_EQ(printed("max error 1.2e-07", "max error 2.4e-02"), Match::wrong);
}

TEST(PrintedResults, AreNotTheTimesOfCommonTrainers) {
  const auto with = [](std::string text, const std::string& time) {
    for (auto at = text.find('@'); at != std::string::npos; at = text.find('@')) text.replace(at, 1, time);
    return text;
  };
  for (const std::string text :
       {"train_runtime    =  0:00:01.2\ntrain_samples_per_second  =  @\ntrain_loss  =  2.5",
        "Time @ (@)  Data @ (@)  Loss 2.5", "iter 5: loss 2.5, mfu @%", "| time/ |  |\n| fps | @ |\n| loss | 2.5 |",
        "8/8 - @us/step - loss: 2.5", "┃ name ┃ time (ms) ┃ loss ┃\n│ a │ @ │ 2.5 │",
        "Size\tBandwidth(GB/s)\n320\t\t\t@\nloss 2.5", "   time_s  loss\n0  @  2.5",
        "\"epoch_times\": [\n  @,\n  @\n],\n\"loss\": [\n  2.5\n]"}) {
    EXPECT_EQ(printed(with(text, "60.0"), with(text, "5.0")), Match::close) << text;
    auto spoiled = with(text, "5.0");
    EXPECT_EQ(printed(with(text, "60.0"), spoiled.replace(spoiled.find("2.5"), 3, "7.5")), Match::wrong) << text;
  }
  EXPECT_EQ(printed("velocity 1.2 m/s", "velocity 99.1 m/s"), Match::wrong);
}

TEST(PrintedResults, IncludeAColumnOfTimesThatEveryRunRepeats) {
  const auto rows = [](int factor, int noise) {
    std::string text = "id,trip_duration\n";
    for (int row = 0; row < 20; ++row)
      text += std::to_string(row) + "," + std::to_string(factor * row + noise) + "\n";
    return text;
  };
  const auto judged = [&](int noise) {
    const auto first = rows(70, 0), second = rows(70, noise), changed = rows(1, 0);
    return compare_printed({{first}, {second}}, {changed}, {0.01}, TextKind::data).kind;
  };
  EXPECT_EQ(judged(0), Match::wrong);
  EXPECT_EQ(judged(1), Match::close);
}

TEST(PrintedResults, OfALogAreItsNumbersAndVerdicts) {
  const auto logged = [](std::string_view before, std::string_view after) {
    return compare_printed({{before}, {before}}, {after}, {0.01}, TextKind::log).kind;
  };
  EXPECT_EQ(logged("accuracy 0.93\n", "accuracy 0.50\n"), Match::wrong);
  EXPECT_EQ(logged("accuracy 0.93\n", ""), Match::wrong);
  EXPECT_EQ(logged("PASS\n", "FAIL\n"), Match::wrong);
  EXPECT_EQ(logged("The loader has few workers\naccuracy 0.93\n", "W0101 failed to fuse\naccuracy 0.93\n"),
            Match::close);
}

TEST(PrintedResults, AreNotTimesOrSettings) {
  EXPECT_EQ(printed("sum 5 in 0.30 s", "sum 5 in 0.10 s"), Match::close);
  EXPECT_EQ(printed("total time per step: 3\nsum 5", "total time per step: 1\nsum 5"), Match::close);
  EXPECT_EQ(printed("[10:00:01] 30 it/s 5ms", "[10:00:02] 90 it/s 1ms"), Match::not_checked);
  EXPECT_EQ(printed("job 114.3", "job 114.2", "job 46.0"), Match::not_checked);
  EXPECT_EQ(printed("threads: 8\n7", "threads: 8\n7", "threads: 2\n7", "NUM_THREADS=2"), Match::close);
  EXPECT_EQ(printed("slow path", "fast path"), Match::not_checked);
  EXPECT_EQ(compare_printed({{"1\n2\n3\n"}}, {"1\n2", false}, {}).kind, Match::close);
}

TEST(PrintedResults, MayRepeatASettingThatIsNamedLikeAResult) {
  const auto under = [](const char* setting, const char* before, const char* after) {
    return printed(before, before, after, setting);
  };
  EXPECT_EQ(under("--grad_accum 1", "grad_accum: 4\nloss 0.5", "grad_accum: 1\nloss 0.5"), Match::close);
  EXPECT_EQ(under("--precision 16", "precision=32, loss 0.5", "precision=16, loss 0.5"), Match::close);
  EXPECT_EQ(under("--precision 16", "precision 0.91", "precision 0.42"), Match::wrong);
  EXPECT_EQ(under("--precision 16", "errors: 32", "errors: 16"), Match::wrong);
}

TEST(PrintedResults, OfSeveralRanksComeInAnyOrder) {
  const auto compared = [](const char* after, bool whole, bool ranks) {
    const Printed before{"rank 0 loss 0.9\nrank 1 loss 0.7\nrank 0 loss 0.5\nrank 1 loss 0.3\n"};
    return compare_printed({before, before}, {after, whole, ranks}, {0.01}).kind;
  };
  const char* swapped = "rank 1 loss 0.7\nrank 1 loss 0.3\nrank 0 loss 0.9\nrank 0 loss 0.5\n";
  EXPECT_EQ(compared(swapped, true, true), Match::close);
  EXPECT_EQ(compared(swapped, true, false), Match::wrong);
  EXPECT_EQ(compared("rank 1 loss 0.7\nrank 1 loss 0.7\nrank 0 loss 0.9\nrank 0 loss 0.5\n", true, true),
            Match::wrong);
  EXPECT_EQ(compared("rank 1 loss 0.7\nrank 0 loss 0.9\nrank 1 loss 0.3\n", false, true), Match::close);
  EXPECT_EQ(compared("rank 1 loss 0.2\nrank 0 loss 0.9\nrank 1 loss 0.3\n", false, true), Match::wrong);
}

TEST(PrintedResults, OfAnyBytesAgreeWithThemselves) {
  std::mt19937 random(3);
  const std::vector<std::string> pieces{" ",  "\n",  ":",    ".",    "-", "e",    "1",
                                        "05", "nan", "loss", "time", "s", "\xff", {'\0'}};
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text;
    for (auto left = random() % 30; left > 0; --left) text += pieces[random() % pieces.size()];
    EXPECT_FALSE(compare_printed({{text}}, {text}, {}).is_bad()) << text;
  }
}

TEST(Changes, HaveASlowFirstRunLaidToTheirCachesOnlyIfTheyCompile) {
  for (const auto& [name, compiles] : {std::pair("compile", true), {"workers", false}}) {
    Trials trials;
    trials.clock = Trials::Clock::steps;
    trials.baseline = 20ms;
    Attempt attempt;
    attempt.suggestion.change = *find_change(name);
    attempt.outcome = Attempt::Outcome::kept;
    attempt.time = 10ms;
    attempt.whole_run = 8s;
    attempt.first_whole_run = 20s;
    trials.attempts.push_back(attempt);
    const auto notes = answer_trial({}, trials).notes;
    EXPECT_EQ(testing::Value(notes, testing::Contains(testing::HasSubstr("caches were empty"))), compiles) << name;
  }
}

TEST(Changes, AreEachSuggestedByACheckThatNamesNoOthers) {
  // The first is tried on every trtexec, and the others are each for one kind of a check's findings.
  std::set<std::string_view> suggested{"trtexec-streams", "cudnn-attention-off", "static-cache"};
  for (const auto& check : all_checks()) suggested.insert(check.changes.begin(), check.changes.end());
  std::set<std::string_view> known;
  for (const auto& change : all_changes()) known.insert(change.name);
  EXPECT_EQ(suggested, known);
}

}  // namespace
}  // namespace gpudiag
