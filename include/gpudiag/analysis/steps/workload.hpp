#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "gpudiag/model/timeline.hpp"

namespace gpudiag {

/// Processes that share GPUs, and so must be replayed together.
struct Workload {
  std::vector<Index> calls;       ///< Of the chains that enqueue work, in order.
  std::vector<Index> operations;  ///< In order.
  std::vector<Index> slices;
  std::vector<Index> devices;
};

/// The timeline, arranged for the replay.
class Workloads {
 public:
  /// With a window, only the calls made in it count.
  Workloads(const Timeline& timeline, std::optional<Span> window);

  const std::vector<Workload>& all() const { return workloads_; }
  /// A chain is a thread, or several that take turns on one stream, as a forward and a backward pass do.
  Index chain_of(const Call& call) const { return chain_of_thread_[call.thread]; }
  Index chain_of_thread(Index thread) const { return chain_of_thread_[thread]; }
  /// What a call enqueued: its first operation, then each next one, up to `none`.
  Index first_operation(Index call) const { return first_operation_[call]; }
  Index next_operation(Index operation) const {
    return next_operation_.empty() ? none : next_operation_[operation];
  }
  std::size_t count_operations(Index call) const {
    const auto further = further_operations_.find(call);
    return (first_operation_[call] != none ? 1 : 0) + (further != further_operations_.end() ? further->second : 0);
  }

 private:
  void find_chains(const Timeline& timeline);

  std::vector<Workload> workloads_;
  std::vector<Index> chain_of_thread_;
  std::vector<Index> first_operation_;
  std::vector<Index> next_operation_;                    ///< Empty unless a call enqueued several.
  std::unordered_map<Index, Index> further_operations_;  ///< How many follow the first, for each such call.
};

}  // namespace gpudiag
