#include <random>

#include "gpudiag/replay/simulate.hpp"
#include "timeline_builder.hpp"

namespace gpudiag {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// A loop whose step is a random list of calls.
void write_random_program(unsigned seed, TimelineBuilder& run) {
  run.repeat(8, [&] {
    std::mt19937 random(seed);
    run.kernel(1, 200us, "first");
    for (int i = 0; i < 25; ++i) {
      const int stream = static_cast<int>(random() % 5);
      const Time length = 100us + Time(random() % 2'000'000);
      switch (random() % 9) {
        case 0: run.sync(); break;
        case 1: run.record_event(stream); break;
        case 2: run.wait_event(stream); break;
        case 3: run.work(length); break;
        case 4: run.allocate().free(); break;
        default: run.kernel(stream, length);
      }
    }
    run.sync();
  });
}

TEST(Replay, ReproducesRandomProgramsAndNeverSavesMoreThanThePhase) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    TimelineBuilder run(seed % 2 == 0 ? StreamKind::blocking : StreamKind::non_blocking);
    write_random_program(seed, run);
    const auto report = run.report();
    EXPECT_NEAR(metric(report, "replay_error"), 0, 0.01) << "seed " << seed;
    for (const auto& finding : report.findings) {
      if (!finding.saving) continue;
      EXPECT_GT(finding.saving->time, 0ns) << "seed " << seed;
      EXPECT_LT(finding.saving->time, finding.saving->of) << "seed " << seed;
    }
  }
}

TEST(Replay, GivesCausesButNoSavingsWhenItCannotExplainTheTrace) {
  TimelineBuilder run;
  run.loop_over(4, [&](int stream) { run.kernel(stream, 1ms).sync(); });
  auto& operations = run.evidence().timeline.operations;
  operations.change(operations.size() - 1, [](Operation& last) {
    last.start += 8ms;  // For no reason that the trace shows.
    last.end += 8ms;
  });
  const auto report = run.report();
  ASSERT_THAT(warnings(report), ElementsAre("host-sync"));
  EXPECT_GT(metric(report, "replay_error"), 0.05);
  EXPECT_FALSE(report.findings[0].saving);
}

TEST(Replay, SubtractsTheCostOfGpudiagsOwnTracer) {
  const auto saving = [](bool own_tracer) {
    TimelineBuilder run;
    run.evidence().capture.own_tracer = own_tracer;
    run.loop_over(1, [&](int stream) { run.repeat(200, [&] { run.kernel(stream, 1us); }); });
    return saving_ms(run.report(), "launch-bound");
  };
  EXPECT_NEAR(saving(false) - saving(true), 20 * 200 * (0.005 * 0.35 + 0.001 * 0.1), 0.5);
}

TEST(Phases, ASlowStartDoesNotHideTheLoop) {
  TimelineBuilder run;
  run.kernel(1, 1ms).sync().work(5s).kernel(1, 1ms, "other").work(3s);
  run.loop_over(4, [&](int stream) { run.kernel(stream, 1ms).sync(); });
  const auto report = run.report();
  EXPECT_THAT(warnings(report), ElementsAre("host-sync"));
  EXPECT_EQ(metric(report, "steps"), 20);
}

TEST(Phases, ThreadsThatTakeTurnsAreNotEachOthersHostWork) {
  TimelineBuilder run;
  run.thread(2).work(10ms).repeat(20, [&] {
    run.thread(1).kernel(1, 10ms, "forward").sync().work(10ms);
    run.thread(2).work(30us).kernel(1, 10ms - 30us, "backward").sync().work(10ms);
  });
  EXPECT_THAT(warnings(run.report()), IsEmpty());
}

TEST(CaptureIncomplete, FiresOnLaunchesWithoutKernels) {
  TimelineBuilder run;
  run.repeat(10, [&] { run.call("cudaLaunchKernel"); });
  const auto report = run.report();
  EXPECT_THAT(warnings(report), ElementsAre("capture-incomplete"));
  EXPECT_FALSE(report.complete);
}

TEST(CaptureIncomplete, CountsAWindowsLaunchesFromItsFirstKernelOn) {
  for (const bool began_with_a_kernel : {false, true}) {
    TimelineBuilder run;
    run.evidence().capture.own_tracer = run.evidence().capture.windowed = true;
    if (began_with_a_kernel) run.kernel(1, 10us);
    run.repeat(10, [&] { run.copy(1, Work::upload, 64, false).call("cudaLaunchKernel"); });
    run.repeat(20, [&] { run.kernel(1, 10us); });
    EXPECT_EQ(run.report().complete, !began_with_a_kernel);
  }
}

TEST(CaptureIncomplete, IgnoresLaunchesDuringStreamCapture) {
  TimelineBuilder run;
  run.call("cudaStreamBeginCapture").repeat(10, [&] { run.call("cudaLaunchKernel"); }).call("cudaStreamEndCapture");
  EXPECT_TRUE(run.report().complete);
}

TEST(FailedLaunches, IsAnErrorWhenMostFail) {
  TimelineBuilder run;
  run.repeat(10, [&] { run.call("cudaLaunchKernel", 9); });
  EXPECT_THAT(warnings(run.report()), ElementsAre("failed-launches"));
}

TEST(FailedLaunches, IsOnlyInfoForATrialAmongMany) {
  TimelineBuilder run;
  run.call("cudaLaunchKernel", 701).loop_over(1, [&](int stream) { run.kernel(stream, 1ms); });
  EXPECT_THAT(warnings(run.report()), IsEmpty());
}

TEST(GpuFault, FiresOnAnIllegalAccessButNotOnAnEventThatIsNotReady) {
  for (const int result : {700, 600}) {
    TimelineBuilder run;
    run.kernel(1, 1ms).call("cudaEventQuery", result);
    EXPECT_EQ(find(run.report(Question::streams), "gpu-fault") != nullptr, result == 700);
  }
}

TEST(GpuShared, IsAnErrorOnlyIfNoGpuWasFree) {
  TimelineBuilder run;
  run.evidence().streams_probe = {4, false, {}, {"GPU 0 is in use."}};
  EXPECT_THAT(warnings(run.report()), ElementsAre("gpu-shared"));
  run.evidence().streams_probe->gpus.emplace_back();
  EXPECT_THAT(warnings(run.report()), IsEmpty());
}

}  // namespace

}  // namespace gpudiag
