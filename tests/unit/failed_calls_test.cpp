// Calls that failed and did nothing, beside those that programs fail on purpose.
#include "timeline_builder.hpp"

namespace gpudiag {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Report with_a_failing(const char* name, int error, Framework framework = Framework::cuda) {
  TimelineBuilder run;
  run.evidence().timeline.processes[0].framework = framework;
  run.repeat(20, [&] { run.on_line(94).call(name, error).kernel(1, 1ms, "layer", TimelineBuilder::filling); });
  return run.sync().report();
}

TEST(FailedCalls, NamesTheCallItsLineAndWhatTheErrorMeansThere) {
  for (const auto& [name, error, words] : {std::tuple("cudaMemcpy2DAsync", 12, "in bytes"),
                                           {"cudaMemcpyToSymbol", 13, "__constant__"},
                                           {"cudaMemset", 1, "past its allocation"},
                                           {"cudaSetDevice", 101, "no GPU of that number"},
                                           {"cudaEventElapsedTime", 600, "cudaEventSynchronize"},
                                           {"cudaStreamSynchronize", 400, "destroyed"},
                                           {"cudaGraphInstantiate", 999, "manual of cudaGraphInstantiate"}}) {
    const auto report = with_a_failing(name, error);
    ASSERT_THAT(warnings(report), ElementsAre("failed-calls")) << name;
    EXPECT_EQ(report.findings[0].severity, Severity::error);
    EXPECT_EQ(report.findings[0].sites.at(0).line, 94);
    EXPECT_THAT(report.findings[0].fix, HasSubstr(words));
    EXPECT_THAT(report.verdict, HasSubstr(std::string("All 20 calls of ") + name));
  }
}

TEST(FailedCalls, LeavesOutQuestionsProbesAndWhatIsAlreadySo) {
  for (const auto& [name, error] : {std::pair("cudaEventQuery", 600),
                                    {"cuLibraryGetKernel", 209},
                                    {"cuModuleGetFunction", 500},
                                    {"cudaGraphExecUpdate", 910},
                                    {"cudaDeviceEnablePeerAccess", 704},
                                    {"cudaDeviceEnablePeerAccess", 217},
                                    {"cudaHostRegister", 712},
                                    {"cuMemCreate", 800},
                                    {"cuMulticastCreate", 1},
                                    {"cudaFree", 4},
                                    {"cudaMalloc", 2},
                                    {"cudaMemcpy", 700}})
    EXPECT_EQ(find(with_a_failing(name, error), "failed-calls"), nullptr) << name;
}

TEST(FailedCalls, AHintOrPinningIsOnlyInfo) {
  for (const auto& report : {with_a_failing("cudaMemPrefetchAsync", 101), with_a_failing("cudaMallocHost", 2)}) {
    ASSERT_NE(find(report, "failed-calls"), nullptr);
    EXPECT_THAT(warnings(report), IsEmpty());
  }
}

TEST(FailedCalls, AFrameworkChecksItsOwnButNotThoseOfAnExtension) {
  EXPECT_THAT(warnings(with_a_failing("cudaMemcpyAsync", 1, Framework::pytorch)), IsEmpty());
  for (const std::string library : {"libtorch_cuda.so", "my_op.cpython-312-x86_64-linux-gnu.so"}) {
    TimelineBuilder run;
    auto& timeline = run.evidence().timeline;
    timeline.processes[0].framework = Framework::pytorch;
    timeline.stacks.push_back({{}, none, timeline.strings.intern(library)});
    run.call("cudaMemcpyAsync", 1).kernel(1, 1ms).sync();
    timeline.calls.change(0, [](Call& call) { call.stack = 0; });
    EXPECT_EQ(find(run.report(), "failed-calls") != nullptr, library[0] == 'm');
  }
}

TEST(FailedCalls, ARequestThatItsLineMakesAgainIsNoLoss) {
  for (const int second_line : {7, 8}) {
    TimelineBuilder run;
    run.on_line(7).call("cudaMallocHost", 2).on_line(second_line).call("cudaMallocHost").kernel(1, 1ms).sync();
    EXPECT_EQ(find(run.report(), "failed-calls") != nullptr, second_line == 8);
  }
}

TEST(FailedLaunches, OfALineThatNeverWorksAreAnError) {
  for (const int failing_line : {1, 3}) {
    TimelineBuilder run;
    run.repeat(20, [&] {
      run.on_line(failing_line).call("cudaLaunchKernel", 9).on_line(1).kernel(1, 1ms).on_line(2).kernel(1, 1ms);
    });
    const auto report = run.sync().report();
    EXPECT_EQ(find(report, "failed-launches")->severity, failing_line == 3 ? Severity::error : Severity::info);
  }
}

}  // namespace
}  // namespace gpudiag
