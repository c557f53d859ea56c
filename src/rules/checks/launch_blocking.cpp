// CUDA_LAUNCH_BLOCKING=1 makes every launch wait for its kernel.
#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"

namespace gpudiag::rule {
namespace {

constexpr const char* fix =
    "Unset CUDA_LAUNCH_BLOCKING, in the environment or in the script that sets it. It is only for debugging.";

Steps select(const Scene& scene) {
  return scene.steps_where([&](Index step) { return scene.program.steps[step].wait == Wait::launch; });
}

void edit(const Scene& /*scene*/, const Steps& steps, Program& program) {
  for (const Index step : steps) make_asynchronous(program, step);
}

Finding describe(const Scene& scene, const Steps& steps) {
  const bool seen = scene.timeline.processes[scene.timeline.process_of(scene.call(steps[0]))].environment.count(
                        "CUDA_LAUNCH_BLOCKING") != 0;
  auto finding =
      make_finding(Severity::info,
                   format("{} each waited for its kernel to end, {}.", counted(scene.whole(steps.size()), "launch"),
                          seen ? "because CUDA_LAUNCH_BLOCKING is 1" : "as they do under CUDA_LAUNCH_BLOCKING=1"),
                   fix);
  finding.sites = scene.sites_of(steps);
  finding.evidence = {{"launches", scene.whole(steps.size())}, {"variable_seen", seen}};
  return finding;
}

}  // namespace

ReplayRule launch_blocking() { return {"launch-blocking", ReplayRule::once, select, edit, describe}; }

std::optional<Finding> launch_blocking_in_probe(const Analysis& analysis) {
  const auto& probe = analysis.evidence.streams_probe;
  if (!probe || !probe->launch_blocking) return std::nullopt;
  return make_finding(Severity::warning,
                      "CUDA_LAUNCH_BLOCKING is 1 here, so no two kernels from one thread can overlap.", fix);
}

}  // namespace gpudiag::rule
