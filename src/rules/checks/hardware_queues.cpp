// Streams that share a hardware queue start their work in order, so one stream's backlog holds up another.
#include <set>

#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"

namespace gpudiag::rule {
namespace {

constexpr std::size_t most_queues = 32;

Steps select(const Scene& scene) { return causes_of(scene.program, Link::hardware_queue); }

void edit(const Scene& /*scene*/, const Steps& steps, Program& program) {
  drop_edges(program, Link::hardware_queue, steps);
}

Finding describe(const Scene& scene, const Steps& steps) {
  std::set<Index> streams;
  std::set<std::uint16_t> queues;
  for (Index step = 0; step < rows(scene.program.steps); ++step) {
    const auto* operation = scene.operation(step);
    if (operation == nullptr || !is_compute(operation->work)) continue;
    streams.insert(operation->stream);
    queues.insert(operation->channel);
  }
  const char* interleave = "enqueue one kernel on each stream in turn, not one stream's work after another's";
  auto finding = make_finding(
      Severity::info,
      format("{} shared {}, so work waited behind that of unrelated streams.", counted(streams.size(), "stream"),
             counted(queues.size(), "hardware queue")),
      queues.size() < most_queues
          ? format("Set CUDA_DEVICE_MAX_CONNECTIONS={} before the program starts, or {}.", most_queues, interleave)
          : format("Use at most {} streams, or {}.", most_queues, interleave));
  finding.sites = scene.sites_of(steps);
  finding.evidence = {{"streams", streams.size()}, {"queues", queues.size()}};
  return finding;
}

}  // namespace

ReplayRule hardware_queues() { return {"hardware-queues", ReplayRule::once, select, edit, describe}; }

}  // namespace gpudiag::rule
