#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "gpudiag/rules/scene.hpp"

namespace gpudiag {

/// A finding id, with the rules that can give it.
struct Rule {
  using Check = std::optional<Finding> (*)(const Analysis&);

  std::string_view id;
  Question family;  ///< `all` for findings about the capture, which every report carries.
  Check check;
  bool last = false;  ///< It speaks only if no other rule has warned.
};

/// In order of id.
const std::vector<Rule>& all_rules();
const Rule* find_rule(std::string_view id);
/// The more specific first.
const std::vector<ReplayRule>& replay_rules();

namespace rule {

ReplayRule allocation_in_loop();
ReplayRule context_time_slicing();
ReplayRule default_stream();
ReplayRule event_chain();
ReplayRule hardware_queues();
ReplayRule host_bound();
ReplayRule host_sync();
ReplayRule launch_blocking();
ReplayRule launch_bound();
ReplayRule pageable_copy();
ReplayRule serial_enqueue();
ReplayRule small_copies();

std::optional<Finding> autotuning(const Analysis& analysis);
std::optional<Finding> capture_incomplete(const Analysis& analysis);
std::optional<Finding> cold_disk(const Analysis& analysis);
std::optional<Finding> command_failed(const Analysis& analysis);
std::optional<Finding> context_creation(const Analysis& analysis);
std::optional<Finding> copy_bound(const Analysis& analysis);
std::optional<Finding> cpu_only_build(const Analysis& analysis);
std::optional<Finding> device_dependency(const Analysis& analysis);
std::optional<Finding> devices_hidden(const Analysis& analysis);
std::optional<Finding> driver_mismatch(const Analysis& analysis);
std::optional<Finding> driver_too_old(const Analysis& analysis);
std::optional<Finding> failed_launches(const Analysis& analysis);
std::optional<Finding> fails_when_cold(const Analysis& analysis);
std::optional<Finding> framework_compile(const Analysis& analysis);
std::optional<Finding> gpu_fault(const Analysis& analysis);
std::optional<Finding> gpu_full(const Analysis& analysis);
std::optional<Finding> gpu_shared(const Analysis& analysis);
std::optional<Finding> gpu_unused(const Analysis& analysis);
std::optional<Finding> host_bound_job(const Analysis& analysis);
std::optional<Finding> idle_gpu(const Analysis& analysis);
std::optional<Finding> jit_cache_lost(const Analysis& analysis);
std::optional<Finding> late_context(const Analysis& analysis);
std::optional<Finding> launch_blocking_in_probe(const Analysis& analysis);
std::optional<Finding> launch_bound_in_log(const Analysis& analysis);
std::optional<Finding> load_imbalance(const Analysis& analysis);
std::optional<Finding> low_clocks(const Analysis& analysis);
std::optional<Finding> memory_pressure(const Analysis& analysis);
std::optional<Finding> module_loading(const Analysis& analysis);
std::optional<Finding> no_device_access(const Analysis& analysis);
std::optional<Finding> no_driver(const Analysis& analysis);
std::optional<Finding> no_kernel_image(const Analysis& analysis);
std::optional<Finding> no_trace_permission(const Analysis& analysis);
std::optional<Finding> pageable_copy_outside_loop(const Analysis& analysis);
std::optional<Finding> persistence_off(const Analysis& analysis);
std::optional<Finding> profiler_conflict(const Analysis& analysis);
std::optional<Finding> ptx_jit(const Analysis& analysis);
std::optional<Finding> single_stream(const Analysis& analysis);
std::optional<Finding> straggler(const Analysis& analysis);
std::optional<Finding> stub_driver(const Analysis& analysis);
std::optional<Finding> throttled(const Analysis& analysis);
std::optional<Finding> tracer_breaks_command(const Analysis& analysis);

/// Whether no CUDA call was seen of a command such as docker or ssh, which the tracer cannot follow.
bool command_works_elsewhere(const Evidence& evidence);
/// The runs of steps that `small-copies` would merge, and that `launch-bound` would make graphs.
Steps small_copy_runs(const Scene& scene);
Steps launch_runs(const Scene& scene);
/// Whether those launches make another GPU wait, so that `serial-enqueue` is the more specific finding.
bool feeds_gpus_in_turn(const Scene& scene);
/// Whether this step's copy only fetches a result that is too small for its speed to matter.
bool reads_a_scalar(const Scene& scene, Index step);
/// The syncs that PyTorch makes as part of the copies among `steps`.
Steps syncs_of_copies(const Scene& scene, const Steps& steps);

}  // namespace rule

/// A finding without a replay. Its id is that of the rule that gives it.
Finding make_finding(Severity severity, std::string summary, std::string fix);
/// A warning that repeats the first gap in the capture that has this cause.
std::optional<Finding> finding_of_gap(const Analysis& analysis, CaptureGap::Cause cause);

/// The driver's failure, if it has this cause.
const DriverFailure* failure_of(const Analysis& analysis, DriverFailure::Cause cause);

}  // namespace gpudiag
