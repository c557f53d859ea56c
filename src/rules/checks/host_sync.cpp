// While the host waits for the GPU it cannot enqueue the next work, so the GPU then waits for the host.
#include <algorithm>

#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"

namespace gpudiag::rule {
namespace {

Steps select(const Scene& scene) {
  const auto bulk_pageable = [&](Index step) {
    return scene.operation(step) != nullptr && scene.operation(step)->pageable && !reads_a_scalar(scene, step);
  };
  // Other rules remove these as part of their own fixes.
  const auto in_copies = syncs_of_copies(scene, scene.steps_where(bulk_pageable));
  const auto in_runs = small_copy_runs(scene);
  return scene.steps_where([&](Index step) {
    const auto wait = scene.program.steps[step].wait;
    if (std::binary_search(in_runs.begin(), in_runs.end(), step) ||
        std::binary_search(in_copies.begin(), in_copies.end(), step))
      return false;
    return wait == Wait::sync || (wait == Wait::copy && !bulk_pageable(step));
  });
}

void edit(const Scene& /*scene*/, const Steps& steps, Program& program) {
  // A sync that lasted much longer than the work it is known to wait for had another cause, which stays.
  constexpr Time own_cost = 200us;
  for (const Index index : steps) {
    auto& step = program.steps[index];
    if (step.wait != Wait::sync) {
      make_asynchronous(program, index);
      continue;
    }
    const Time unexplained = std::max<Time>(0ns, step.tail - own_cost);
    drop_call(program, index);
    step.cost = unexplained;
  }
}

const char* fix_for(const Scene& scene, const Steps& steps) {
  const Index longest = *std::max_element(steps.begin(), steps.end(), [&](Index a, Index b) {
    return scene.call(a).length() < scene.call(b).length();
  });
  if (scene.pytorch(longest)) {
    return "Keep results on the GPU: move .item(), .cpu(), printing or testing a tensor, and "
           "torch.cuda.synchronize() out of "
           "the step, or do them every so many steps. That is safe if the next step does not need the value on the "
           "host.";
  }
  if (is_copy(scene.call(longest).kind)) {
    return "Use cudaMemcpyAsync with pinned memory, and wait for it once, later. That is safe if the host leaves "
           "the buffer alone until then.";
  }
  return "Enqueue all the work first and wait once, for the stream or event whose result is needed. That is safe "
         "if the host "
         "reads no result and reuses no buffer in between; each stream needs its own buffers (under TensorRT, its "
         "own execution context).";
}

Finding describe(const Scene& scene, const Steps& steps) {
  auto finding = make_finding(Severity::info,
                              format("{} held the host for {}, in which it could enqueue nothing.",
                                     scene.calls_text(steps), duration_text(scene.time_in(steps))),
                              fix_for(scene, steps));
  finding.sites = scene.sites_of(steps);
  finding.evidence = {{"calls", scene.whole(steps.size())}, {"waited_s", scene.time_in(steps)}};
  return finding;
}

}  // namespace

ReplayRule host_sync() { return {"host-sync", ReplayRule::by_site, select, edit, describe}; }

}  // namespace gpudiag::rule
