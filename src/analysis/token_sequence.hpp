#pragma once

#include <utility>
#include <vector>

#include "gpudiag/analysis/phases.hpp"
#include "gpudiag/analysis/repetition.hpp"

namespace gpudiag {

/// The calls of a workload's busiest chain that enqueue, wait or free, outside any tuning, as tokens.
class TokenSequence {
 public:
  TokenSequence(const Timeline& timeline, const Workloads& workloads, const Workload& workload,
                const Tuning& tuning, bool tell_streams_apart);

  const std::vector<Token>& tokens() const { return tokens_; }
  /// Where its call is among the workload's.
  std::size_t place_of(std::size_t token) const;

 private:
  std::vector<Token> tokens_;
  /// A token and its place, wherever calls were passed over.
  std::vector<std::pair<Index, Index>> jumps_;
};

}  // namespace gpudiag
