// Kernels that end sooner than the host can launch the next leave the GPU waiting.
#include <algorithm>

#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/statistics.hpp"

namespace gpudiag::rule {
namespace {

constexpr std::size_t fewest_in_a_row = 5;
constexpr std::size_t fewest_in_all = 20;
/// The share of a trtexec run spent in enqueueing from which that limits it.
constexpr double enqueue_bound = 0.9;

bool launches_kernel(const Scene& scene, Index step) {
  return scene.call(step).kind == CallKind::launch && scene.operation(step) != nullptr &&
         scene.program.steps[step].wait != Wait::launch;
}

Steps select(const Scene& scene) { return feeds_gpus_in_turn(scene) ? Steps{} : launch_runs(scene); }

void edit(const Scene& /*scene*/, const Steps& steps, Program& program) { make_graphs(program, steps); }

Finding describe(const Scene& scene, const Steps& steps) {
  Steps launches;
  std::vector<Time> lengths;
  Time host{};
  for (const Index step : steps) {
    host += scene.program.steps[step].cost + std::min(scene.program.steps[step].gap, scene.long_gap());
    if (!launches_kernel(scene, step)) continue;
    launches.push_back(step);
    lengths.push_back(scene.operation(step)->length());
  }
  const Time each = host / static_cast<std::int64_t>(launches.size());
  auto finding = make_finding(
      Severity::info,
      format("The host took {} for each of {}, and half of them ran for {} or less.", duration_text(each),
             counted(scene.whole(launches.size()), "kernel"), duration_text(median(lengths))),
      scene.pytorch(steps[0]) ? "Capture the step with torch.cuda.graph or "
                                "torch.compile(mode=\"reduce-overhead\"), or use a larger batch. "
                                "A graph needs fixed shapes, and inputs copied into the same tensors."
                              : "Capture the launches once in a CUDA graph (cudaStreamBeginCapture) and launch "
                                "that, or fuse the kernels. "
                                "A graph needs the same kernels and buffers in every step.");
  finding.sites = scene.sites_of(launches);
  finding.evidence = {{"launches", scene.whole(launches.size())},
                      {"host_s_per_launch", each},
                      {"median_kernel_s", median(lengths)}};
  return finding;
}

}  // namespace

Steps launch_runs(const Scene& scene) {
  const auto capturable = [&](Index step) {
    const auto kind = scene.call(step).kind;
    const auto wait = scene.program.steps[step].wait;
    return (wait == Wait::never || wait == Wait::full_queue) && !is_sync(kind) && kind != CallKind::graph_launch &&
           kind != CallKind::allocate && kind != CallKind::free && kind != CallKind::load_module &&
           !scene.call(step).captured;
  };
  const auto copies = small_copy_runs(scene);
  const auto neutral = [&](Index step) {
    return capturable(step) && !std::binary_search(copies.begin(), copies.end(), step);
  };
  Steps steps;
  for (const auto& run : scene.runs(
           fewest_in_a_row, [&](Index step) { return launches_kernel(scene, step); }, neutral)) {
    steps.insert(steps.end(), run.begin(), run.end());
  }
  std::sort(steps.begin(), steps.end());
  return steps.size() >= fewest_in_all ? steps : Steps{};
}

// With graphs the host also runs ahead and so hides its own long work, but that work is the cause of its idle time.
ReplayRule launch_bound() { return {"launch-bound", 0, select, edit, describe, "host-bound"}; }

std::optional<Finding> launch_bound_in_log(const Analysis& analysis) {
  const auto& runs = analysis.evidence.logs.trtexec;
  const auto run = std::find_if(runs.begin(), runs.end(),
                                [](const TrtexecRun& one) { return one.enqueue_share() >= enqueue_bound; });
  if (run == runs.end()) return std::nullopt;
  const Time enqueue = run->enqueue ? *run->enqueue : *run->median_enqueue;
  auto finding = make_finding(
      Severity::warning,
      format("Enqueueing a query takes {}{}, so the host spends {} of the run on it. That is either the cost of "
             "many launches, or a sync inside the enqueue.",
             duration_text(enqueue),
             run->compute ? format(" and computing it {}", duration_text(*run->compute)) : "",
             percent_text(std::min(1.0, run->enqueue_share()))),
      format("`gpudiag streams -- {}` tells which. For launch cost, {}. For a sync, find the plugin or "
             "data-dependent shape that makes it, or add --threads.",
             run->command.empty() ? "trtexec ..." : run->command,
             run->graph ? "check that the log says that the graph was captured" : "add --useCudaGraph"));
  finding.headline = "trtexec is limited by the host's enqueueing, not by the GPU.";
  finding.evidence = {{"enqueue_s", enqueue}, {"enqueue_share", run->enqueue_share()}};
  return finding;
}

}  // namespace gpudiag::rule
