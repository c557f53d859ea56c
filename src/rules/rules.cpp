#include "gpudiag/rules/rules.hpp"

namespace gpudiag {

const std::vector<Rule>& all_rules() {
  static const std::vector<Rule> rules{
      {"allocation-in-loop", Question::streams, nullptr},
      {"autotuning", Question::warmup, rule::autotuning},
      {"capture-incomplete", Question::all, rule::capture_incomplete},
      {"cold-disk", Question::warmup, rule::cold_disk},
      {"command-failed", Question::all, rule::command_failed},
      {"context-creation", Question::warmup, rule::context_creation},
      {"context-time-slicing", Question::streams, nullptr},
      {"copy-bound", Question::streams, rule::copy_bound, true},
      {"cpu-only-build", Question::usage, rule::cpu_only_build},
      {"default-stream", Question::streams, nullptr},
      {"device-dependency", Question::skew, rule::device_dependency},
      {"devices-hidden", Question::usage, rule::devices_hidden},
      {"driver-mismatch", Question::usage, rule::driver_mismatch},
      {"driver-too-old", Question::usage, rule::driver_too_old},
      {"event-chain", Question::streams, nullptr},
      {"failed-launches", Question::usage, rule::failed_launches},
      {"fails-when-cold", Question::warmup, rule::fails_when_cold},
      {"framework-compile", Question::warmup, rule::framework_compile},
      {"gpu-fault", Question::all, rule::gpu_fault},
      {"gpu-full", Question::streams, rule::gpu_full, true},
      {"gpu-shared", Question::usage, rule::gpu_shared},
      {"gpu-unused", Question::usage, rule::gpu_unused},
      {"hardware-queues", Question::streams, nullptr},
      {"host-bound", Question::usage, rule::host_bound_job},
      {"host-sync", Question::streams, nullptr},
      {"idle-gpu", Question::usage, rule::idle_gpu},
      {"jit-cache-lost", Question::warmup, rule::jit_cache_lost},
      {"late-context", Question::skew, rule::late_context},
      {"launch-blocking", Question::streams, rule::launch_blocking_in_probe},
      {"launch-bound", Question::streams, rule::launch_bound_in_log},
      {"load-imbalance", Question::skew, rule::load_imbalance},
      {"low-clocks", Question::warmup, rule::low_clocks},
      {"memory-pressure", Question::warmup, rule::memory_pressure},
      {"module-loading", Question::warmup, rule::module_loading},
      {"no-device-access", Question::usage, rule::no_device_access},
      {"no-driver", Question::usage, rule::no_driver},
      {"no-kernel-image", Question::warmup, rule::no_kernel_image},
      {"no-trace-permission", Question::all, rule::no_trace_permission},
      {"pageable-copy", Question::streams, rule::pageable_copy_outside_loop},
      {"persistence-off", Question::warmup, rule::persistence_off},
      {"profiler-conflict", Question::all, rule::profiler_conflict},
      {"ptx-jit", Question::warmup, rule::ptx_jit},
      {"serial-enqueue", Question::skew, nullptr},
      {"single-stream", Question::streams, rule::single_stream, true},
      {"small-copies", Question::streams, nullptr},
      {"straggler", Question::skew, rule::straggler},
      {"stub-driver", Question::usage, rule::stub_driver},
      {"throttled", Question::usage, rule::throttled},
      {"tracer-breaks-command", Question::all, rule::tracer_breaks_command},
  };
  return rules;
}

const Rule* find_rule(std::string_view id) {
  for (const auto& rule : all_rules()) {
    if (rule.id == id) return &rule;
  }
  return nullptr;
}

const std::vector<ReplayRule>& replay_rules() {
  static const std::vector<ReplayRule> rules{
      rule::launch_blocking(), rule::context_time_slicing(), rule::default_stream(), rule::allocation_in_loop(),
      rule::small_copies(),    rule::pageable_copy(),        rule::event_chain(),    rule::host_sync(),
      rule::hardware_queues(), rule::serial_enqueue(),       rule::launch_bound(),   rule::host_bound()};
  return rules;
}

Finding make_finding(Severity severity, std::string summary, std::string fix) {
  Finding finding;
  finding.severity = severity;
  finding.summary = std::move(summary);
  finding.fix = std::move(fix);
  return finding;
}

std::optional<Finding> finding_of_gap(const Analysis& analysis, CaptureGap::Cause cause) {
  for (const auto& gap : analysis.evidence.capture.gaps) {
    if (gap.cause != cause) continue;
    auto finding = make_finding(Severity::warning, gap.what, gap.remedy);
    finding.weight = 1ns;  // Before `capture-incomplete`, which it explains.
    return finding;
  }
  return std::nullopt;
}

const DriverFailure* failure_of(const Analysis& analysis, DriverFailure::Cause cause) {
  const auto& failure = analysis.evidence.driver_failure;
  return failure && failure->cause == cause ? &*failure : nullptr;
}

}  // namespace gpudiag
