#pragma once

#include <optional>
#include <vector>

#include "gpudiag/analysis/host_time.hpp"
#include "gpudiag/analysis/jobs.hpp"
#include "gpudiag/analysis/kernel_class.hpp"
#include "gpudiag/analysis/labels.hpp"
#include "gpudiag/analysis/phases.hpp"
#include "gpudiag/analysis/skew.hpp"
#include "gpudiag/analysis/tracer_cost.hpp"
#include "gpudiag/analysis/waterfall.hpp"
#include "gpudiag/model/report.hpp"

namespace gpudiag {

/// How one GPU spent a phase, whenever its work was launched. Shares are of the phase's length.
struct DeviceUse {
  Index device = none;
  std::size_t kernels = 0;
  std::size_t streams = 0;  ///< That ran kernels.
  Time kernel_time{};
  double busy = 0;
  double computing = 0;
  double filled = 0;  ///< Like `computing`, but each moment counts by how much of the GPU its kernels took.
  double uploading = 0;
  double downloading = 0;
  double concurrency = 0;
  bool shapes_known = true;              ///< Of nearly all its kernels.
  std::optional<double> copy_overlap{};  ///< The share of its uploads' and downloads' time in which a kernel ran.
};

/// The busiest GPU first.
std::vector<DeviceUse> uses_in(const Workload& workload, const std::vector<Span>& spans, const Timeline& timeline);

struct SlowStep : Span {
  Parts parts;
};

struct Loop {
  Runs runs;
  Phase phase;                  ///< The longest run, which stands for them all in a replay.
  std::vector<Span> tiles;      ///< The time that each run has in the ledger.
  std::vector<DeviceUse> uses;  ///< The busiest GPU first.
  std::vector<Time> step_lengths;
  Time median_step{};
  Parts parts;             ///< Empty for a loop that runs beside the main one, on other GPUs.
  std::size_t number = 0;  ///< In the ledger, from 1; 0 for such a loop.
  bool follows_a_clock = false;
  std::vector<SlowStep> slow_steps;
  std::optional<double> replay_error;
  std::optional<StepSkew> skew;
  std::optional<Neighbours> neighbours;

  /// Whether other programs compute on its GPU. Its waits for a turn are then the unexplained part.
  bool takes_turns() const { return neighbours && neighbours->disturb(uses[0].busy); }
  std::size_t steps() const;
  Time length() const;
  bool contains(Time moment) const;
};

/// The evidence, with what many rules need worked out once.
struct Analysis {
  explicit Analysis(const Evidence& given);
  /// Of ranks whose files were read one by one, so that `given` holds no work.
  Analysis(const Evidence& given, std::vector<RankWork> work, Ledger mean);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  const Evidence& evidence;
  const Timeline& timeline;
  Workloads workloads;
  Tuning tuning;
  TracerCost tracer_cost;
  HostTime host;
  std::size_t gpus_used = 0;
  Ledger ledger;
  std::optional<StepSkew> skew;  ///< Of the main loop or, if no step of it spans GPUs, of the whole run.
  std::vector<Loop> loops;       ///< Steady ones first, then by length.
  std::vector<RankWork> ranks;
  std::optional<Arrivals> arrivals;
  std::vector<Job> jobs;
  std::vector<Waterfall> starts;  ///< One for each run that gpudiag recorded from its start.

  /// Null if no work was traced.
  const Loop* main_loop() const { return loops.empty() ? nullptr : loops.data(); }
  bool sees_the_start() const;
  bool saw_gpu_work() const {
    return std::any_of(ledger.begin(), ledger.end(),
                       [](const LedgerPhase& phase) { return phase.parts.busy() > 0; });
  }
  /// Of a kernel; `other` for any other work.
  const KernelKind& kind_of(const Operation& operation) const {
    return kinds_[operation.kernel != none ? timeline.kernels[operation.kernel].name : 0];
  }
  bool is_collective(const Operation& operation) const {
    return kind_of(operation).type == KernelClass::collective;
  }
  /// The phases that findings and shares are about: the loops or, without one, the run. In order.
  std::vector<Span> main_spans() const;
  /// Whether no GPU work ran at that moment.
  bool gpu_idle_at(Time moment) const;

 private:
  std::vector<KernelKind> kinds_;  ///< By name.
};

}  // namespace gpudiag
