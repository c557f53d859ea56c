#include "token_sequence.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "gpudiag/analysis/kernel_class.hpp"
#include "gpudiag/support/pages.hpp"
#include "gpudiag/support/parallel.hpp"

namespace gpudiag {
namespace {

Index busiest_chain(const Timeline& timeline, const Workloads& workloads, const Workload& workload) {
  if (timeline.threads.size() == 1) return 0;
  std::vector<std::size_t> counts(timeline.threads.size() + 1);
  for (const Index call : workload.calls) {
    if (workloads.first_operation(call) != none) ++counts[workloads.chain_of(timeline.calls[call])];
  }
  return static_cast<Index>(std::max_element(counts.begin(), counts.end()) - counts.begin());
}

/// What makes calls alike, whatever their stream, and their mark.
std::pair<std::uint64_t, Token::Mark> likeness_of(const Call& call, Index operation, const Timeline& timeline,
                                                  const std::vector<bool>& optimises) {
  constexpr unsigned work_bits = 5;
  const auto mark = is_sync(call.kind) ? Token::meets_the_host : Token::plain;
  if (operation == none) return {std::uint64_t{call.name} << work_bits, mark};
  const auto work = timeline.operations[operation];
  const std::uint64_t name = work.kernel != none ? timeline.kernels[work.kernel].name : call.name;
  return {name << work_bits | static_cast<unsigned>(work.work) << 2U | (work.pageable ? 2U : 0U) | 1U,
          is_transfer(work.work)                          ? Token::meets_the_host
          : work.kernel != none && optimises[work.kernel] ? Token::optimises
                                                          : mark};
}

/// One thread's part of the tokens, whose values are its own until the parts are moved together.
struct alignas(64) TokenSlice {
  Index first = 0, end = 0;
  std::unordered_map<std::uint64_t, std::uint32_t> values{};
  std::vector<std::pair<Index, Index>> jumps{};
};

}  // namespace

TokenSequence::TokenSequence(const Timeline& timeline, const Workloads& workloads, const Workload& workload,
                             const Tuning& tuning, bool tell_streams_apart)
    : tokens_(large_table(workload.calls.size(), Token{})) {
  constexpr unsigned stream_bits = 22;
  const Index streams = tell_streams_apart ? (1U << stream_bits) - 1 : 0;
  const Index chain = busiest_chain(timeline, workloads, workload);
  std::vector<bool> optimises;
  for (const auto& kernel : timeline.kernels) optimises.push_back(is_optimiser(timeline.strings[kernel.name]));
  const auto slices = in_slices(tokens_.size(), tokens_.size(), [&](std::size_t first, std::size_t end) {
    TokenSlice own{static_cast<Index>(first), static_cast<Index>(first)};
    for (Index at = own.first, expected = none; at < end; ++at) {
      const auto call = timeline.calls[workload.calls[at]];
      const Index operation = workloads.first_operation(workload.calls[at]);
      const bool counts = operation != none || is_sync(call.kind) || call.kind == CallKind::free;
      if (workloads.chain_of(call) != chain || !counts || tuning.covers(call.start)) continue;
      if (std::exchange(expected, at + 1) != at) own.jumps.emplace_back(own.end, at);
      const auto [likeness, mark] = likeness_of(call, operation, timeline, optimises);
      const auto known =
          own.values.try_emplace(likeness << stream_bits | (call.stream & streams), rows(own.values));
      tokens_[own.end++] = {known.first->second, mark};
    }
    return own;
  });

  // Numbered in order, they do not depend on how many slices there were.
  std::map<std::uint64_t, std::uint32_t> values;
  for (const auto& slice : slices) values.insert(slice.values.begin(), slice.values.end());
  std::uint32_t next = 0;
  for (auto& [likeness, value] : values) value = next++;
  Index kept = 0;
  for (const auto& slice : slices) {
    std::vector<std::uint32_t> shared(slice.values.size());
    for (const auto& [likeness, own] : slice.values) shared[own] = values[likeness];
    for (const auto& [token, place] : slice.jumps) jumps_.emplace_back(token - slice.first + kept, place);
    for (Index i = slice.first; i < slice.end; ++i) tokens_[kept++] = {shared[tokens_[i].value], tokens_[i].mark};
  }
  tokens_.resize(kept);
}

std::size_t TokenSequence::place_of(std::size_t token) const {
  const auto jump =
      std::partition_point(jumps_.begin(), jumps_.end(), [&](const auto& one) { return one.first <= token; }) - 1;
  return jump->second + token - jump->first;
}

}  // namespace gpudiag
