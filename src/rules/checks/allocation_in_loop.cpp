// Allocating is slow, and freeing waits for all the GPU's work.
#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"

namespace gpudiag::rule {
namespace {

Steps frees_among(const Scene& scene) {
  return scene.steps_where([&](Index step) { return scene.call(step).kind == CallKind::free; });
}

Steps select(const Scene& scene) {
  // Without frees it is a pool that is still growing. A few at the end are a program that is cleaning up.
  const auto frees = frees_among(scene).size();
  if (!scene.loop.phase.steady || frees < 3) return {};
  auto steps = scene.steps_where([&](Index step) {
    return scene.call(step).kind == CallKind::free || scene.call(step).kind == CallKind::allocate;
  });
  return (steps.size() - frees) * 4 >= frees ? steps : Steps{};
}

void edit(const Scene& /*scene*/, const Steps& steps, Program& program) {
  for (const Index step : steps) drop_call(program, step);
}

Finding describe(const Scene& scene, const Steps& steps) {
  const auto frees = frees_among(scene);
  auto finding = make_finding(
      Severity::info,
      format("{} and the allocations before them took {}. A free waits for all the work on the GPU.",
             scene.calls_text(frees), duration_text(scene.time_in(steps))),
      scene.pytorch(steps[0])
          ? "Do not call torch.cuda.empty_cache() in the loop. If you do not, memory is short or fragmented: use a "
            "smaller batch, or PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."
          : "Allocate once before the loop, one buffer for each stream, or use cudaMallocAsync and cudaFreeAsync.");
  finding.sites = scene.sites_of(steps);
  finding.evidence = {{"frees", scene.whole(frees.size())},
                      {"allocations", scene.whole(steps.size() - frees.size())},
                      {"calls_s", scene.time_in(steps)}};
  return finding;
}

}  // namespace

ReplayRule allocation_in_loop() { return {"allocation-in-loop", 0, select, edit, describe}; }

}  // namespace gpudiag::rule
