// Each copy costs microseconds whatever its size, so many small ones are far slower than one large one.
#include <algorithm>
#include <map>

#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/statistics.hpp"

namespace gpudiag::rule {
namespace {

/// Below this a copy takes longer to ask for than to do.
constexpr std::uint64_t small_bytes = 64 << 10;
constexpr std::size_t fewest_in_a_row = 8;

bool is_small_copy(const Scene& scene, Index step) {
  const auto* copy = scene.operation(step);
  return copy != nullptr && is_copy(scene.call(step).kind) && copy->bytes <= small_bytes;
}

std::vector<Steps> runs_in(const Scene& scene) {
  const auto neutral = [&](Index step) {
    return scene.call(step).kind == CallKind::other || scene.call(step).kind == CallKind::sync_stream;
  };
  return scene.runs(
      fewest_in_a_row, [&](Index step) { return is_small_copy(scene, step); }, neutral);
}

/// The first copy of a run in each stream and direction carries all their bytes.
void edit(const Scene& scene, const Steps& /*steps*/, Program& program) {
  constexpr double bytes_per_second = 12e9;  // Of the slowest usual link. So few bytes hardly matter.
  std::vector<bool> merged(program.tasks.size());
  for (const auto& run : runs_in(scene)) {
    std::map<std::pair<Index, Work>, Index> carriers;
    for (const Index step : run) {
      if (const auto* copy = scene.operation(step)) {
        const auto [carrier, first] = carriers.try_emplace({copy->stream, copy->work}, program.steps[step].task);
        if (first) continue;
        program.tasks[carrier->second].work += from_seconds(static_cast<double>(copy->bytes) / bytes_per_second);
        merged[program.steps[step].task] = true;
      }
      drop_call(program, step);
      program.steps[step].gap = 0ns;
    }
  }
  for (auto& edge : program.edges) {
    if (merged[edge.to]) edge.delay = 0ns;
  }
}

Finding describe(const Scene& scene, const Steps& steps) {
  Steps copies;
  std::vector<std::uint64_t> sizes;
  for (const Index step : steps) {
    if (!is_small_copy(scene, step)) continue;
    copies.push_back(step);
    sizes.push_back(scene.operation(step)->bytes);
  }
  auto finding = make_finding(
      Severity::info,
      format("{} of about {} came one after another, each costing more to ask for than to do.",
             counted(scene.whole(copies.size()), "copy"), bytes_text(static_cast<double>(median(sizes)))),
      scene.pytorch(steps[0])
          ? "Gather the tensors with torch.stack or torch.cat where they are, and move the result once."
          : "Lay the pieces out in one pinned buffer and copy it once, or use cudaMemcpy2DAsync for evenly spaced "
            "ones.");
  finding.sites = scene.sites_of(copies);
  finding.evidence = {{"copies", scene.whole(copies.size())}, {"median_bytes", median(sizes)}};
  return finding;
}

}  // namespace

Steps small_copy_runs(const Scene& scene) {
  Steps steps;
  for (const auto& run : runs_in(scene)) steps.insert(steps.end(), run.begin(), run.end());
  std::sort(steps.begin(), steps.end());
  return steps;
}

ReplayRule small_copies() { return {"small-copies", 0, small_copy_runs, edit, describe}; }

}  // namespace gpudiag::rule
