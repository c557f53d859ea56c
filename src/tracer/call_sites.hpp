#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "gpudiag/model/call_kind.hpp"
#include "gpudiag/model/time.hpp"
#include "python_stack.hpp"
#include "sink.hpp"

namespace gpudiag::tracer {

/// Limits the share of wall time that is spent on taking stacks.
class Budget {
 public:
  Budget(double share, Time reserve) : share_(share), reserve_(reserve), balance_(reserve) {}

  bool allows(Time now) const { return now >= resume_.load(std::memory_order_relaxed); }
  /// Not thread-safe.
  void spend(Time now, Time cost);

 private:
  double share_;
  Time reserve_;
  Time balance_;
  Time last_{};
  std::atomic<Time> resume_{};
};

/// Keeps what can be known of a call only while it is being made: its native and Python stacks, and its arguments.
class CallSites {
 public:
  static bool wanted(CallKind kind);

  /// Runs on the thread that makes the call.
  void sample(CallKind kind, std::uint32_t correlation);
  void note_module_load(std::uint32_t correlation, const void* image, const char* path);
  void note_target(const wire::Target& target);
  void note_milestone(wire::MilestoneKind kind);
  /// Writes what has been taken since the last time.
  void drain(Sink& sink);
  void add_to(wire::Counters& counters);

 private:
  struct Stack {
    struct Script {
      std::string function, file;
      int line;
    };
    std::vector<std::uintptr_t> native;
    std::vector<Script> python;
  };
  struct Sample {
    wire::Site site;
    const Stack* stack;
  };

  std::optional<PythonStack> python_ = PythonStack::find();
  std::atomic<std::int64_t> skipped_{0};
  std::mutex mutex_;  // Guards all below.
  Budget launches_{0.004, 2ms};
  Budget others_{0.01, 4ms};
  std::unordered_map<std::uint64_t, std::size_t> stack_ids_;
  std::deque<Stack> stacks_;
  std::vector<Sample> samples_;
  std::vector<wire::Target> targets_;
  std::vector<wire::Milestone> milestones_;
  std::vector<std::pair<wire::ModuleLoad, std::string>> loads_;
  std::int64_t taken_ = 0;
  Time spent_{};
};

}  // namespace gpudiag::tracer
