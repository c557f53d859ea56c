// A copy to or from pageable memory goes through a staging buffer: it is slower, and it holds the host.
#include <algorithm>
#include <map>

#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/statistics.hpp"

namespace gpudiag::rule {
namespace {

constexpr std::uint64_t scalar_bytes = 256;
constexpr std::uint64_t bulk_bytes = 1 << 20;

constexpr const char* pytorch_fix =
    "Use pinned memory (DataLoader(pin_memory=True), or torch.empty(..., pin_memory=True) once) and copy with "
    "non_blocking=True. That is safe if the host leaves the tensor alone until the stream has been synchronised.";
constexpr const char* cuda_fix =
    "Allocate the host buffer once with cudaMallocHost (or cudaHostRegister it), and copy with cudaMemcpyAsync. "
    "That is "
    "safe if each stream has its own buffer and the host leaves it alone until the stream has been synchronised.";

/// Bytes a second: what the trace shows of pinned copies, or else what this generation's usual link gives.
/// 0 for a Jetson, which has no link.
double pinned_rate(const Timeline& timeline, const Operation& copy) {
  const Index gpu = timeline.device_of(copy.stream);
  std::vector<double> rates;
  for (const auto& other : timeline.operations) {
    if (other.work != copy.work || other.pageable || other.call == none || other.bytes < bulk_bytes ||
        other.length() <= 0ns)
      continue;
    if (timeline.device_of(other.stream) == gpu)
      rates.push_back(static_cast<double>(other.bytes) / seconds(other.length()));
  }
  const auto& device = timeline.devices[gpu];
  const double pcie = device.major >= 9   ? 50e9
                      : device.major == 8 ? 24e9
                                          : 12e9;  // Generations 5, 4 and 3, at 16 lanes.
  return median(rates, is_integrated(device) ? 0 : pcie);
}

Steps select(const Scene& scene) {
  const auto merged = small_copy_runs(scene);
  return scene.steps_where([&](Index step) {
    const auto* copy = scene.operation(step);
    if (copy == nullptr || !is_copy(scene.call(step).kind) || !is_transfer(copy->work) || !copy->pageable)
      return false;
    return !reads_a_scalar(scene, step) && !std::binary_search(merged.begin(), merged.end(), step);
  });
}

void edit(const Scene& scene, const Steps& steps, Program& program) {
  constexpr Time copy_start_up = 2us;
  std::map<Index, double> rates;
  for (const Index step : steps) {
    const auto& copy = *scene.operation(step);
    auto& task = program.tasks[program.steps[step].task];
    const auto [rate, added] = rates.try_emplace(task.engine);
    if (added) rate->second = pinned_rate(scene.timeline, copy);
    const double pinned = rate->second > 0 ? static_cast<double>(copy.bytes) / rate->second + seconds(copy_start_up)
                                           : seconds(task.work);
    task.work = from_seconds(std::min(seconds(task.work), pinned));
    make_asynchronous(program, step);
  }
  for (const Index sync : syncs_of_copies(scene, steps)) drop_call(program, sync);
}

Finding describe(const Scene& scene, const Steps& steps) {
  double bytes = 0;
  std::size_t uploads = 0;
  for (const Index step : steps) {
    bytes += static_cast<double>(scene.operation(step)->bytes);
    uploads += scene.operation(step)->work == Work::upload ? 1 : 0;
  }
  auto calls = syncs_of_copies(scene, steps);
  calls.insert(calls.end(), steps.begin(), steps.end());
  auto finding = make_finding(
      Severity::info,
      format("{} {} pageable memory ({} in all) held the host for {}.", counted(scene.whole(steps.size()), "copy"),
             uploads == steps.size() ? "from"
             : uploads == 0          ? "to"
                                     : "to and from",
             bytes_text(bytes * scene.scale), duration_text(scene.time_in(calls))),
      scene.pytorch(steps[0]) ? pytorch_fix : cuda_fix);
  finding.sites = scene.sites_of(calls);
  finding.evidence = {{"copies", scene.whole(steps.size())}, {"bytes", bytes * scene.scale}};
  if (const auto rate = pinned_rate(scene.timeline, *scene.operation(steps[0])); rate > 0)
    finding.evidence.emplace_back("assumed_pinned_bytes_per_s", rate);
  return finding;
}

}  // namespace

bool reads_a_scalar(const Scene& scene, Index step) {
  const auto* copy = scene.operation(step);
  return copy != nullptr && copy->work == Work::download && copy->bytes <= scalar_bytes;
}

Steps syncs_of_copies(const Scene& scene, const Steps& steps) {
  constexpr Time same_operator = 100us;
  const auto next = next_in_chain(scene.program);
  Steps syncs;
  for (const Index step : steps) {
    const Index sync = next[step];
    if (sync != none && scene.pytorch(step) && scene.call(sync).kind == CallKind::sync_stream &&
        scene.program.steps[sync].gap < same_operator)
      syncs.push_back(sync);
  }
  std::sort(syncs.begin(), syncs.end());
  return syncs;
}

ReplayRule pageable_copy() { return {"pageable-copy", 0, select, edit, describe}; }

/// Loading a model is a one-time cost, so this is never more than info.
std::optional<Finding> pageable_copy_outside_loop(const Analysis& analysis) {
  constexpr double least_share = 0.1;
  Time pageable{};
  Time all{};
  double bytes = 0;
  bool pytorch = false;
  const auto& timeline = analysis.timeline;
  for (const auto& operation : timeline.operations) {
    if (analysis.evidence.window && !analysis.evidence.window->contains(operation.start)) continue;
    all += operation.length();
    const auto in_loop = [&](const Loop& loop) {
      return loop.phase.steady && loop.phase.span.contains(operation.start);
    };
    if (!operation.pageable || operation.bytes < bulk_bytes ||
        std::any_of(analysis.loops.begin(), analysis.loops.end(), in_loop))
      continue;
    pageable += operation.length();
    bytes += static_cast<double>(operation.bytes);
    pytorch |= timeline.processes[timeline.process_of(operation)].pytorch;
  }
  if (fraction(pageable, all) < least_share || pageable < 50ms) return std::nullopt;
  auto finding = make_finding(
      Severity::info,
      format("Outside the main loop, copying {} of pageable memory took {}, which is {} of all GPU work.",
             bytes_text(bytes), duration_text(pageable), percent_text(fraction(pageable, all))),
      format("If that time matters: {}", pytorch ? pytorch_fix : cuda_fix));
  finding.evidence = {{"bytes", bytes}, {"copies_s", pageable}};
  return finding;
}

}  // namespace gpudiag::rule
