#include <algorithm>

#include "gpudiag/rules/analysis.hpp"
#include "gpudiag/rules/skew.hpp"
#include "gpudiag/support/statistics.hpp"

namespace gpudiag {
namespace {

struct RankWork {
  Index process = none;
  std::vector<Span> collectives;
  Time compute{};
  Time offset{};
};

std::vector<RankWork> work_by_rank(const Timeline& timeline) {
  std::vector<bool> collective;
  for (const auto& kernel : timeline.kernels) collective.push_back(is_collective(timeline.strings[kernel.name]));
  std::vector<RankWork> ranks(timeline.processes.size());
  for (const auto& operation : timeline.operations) {
    if (operation.kernel == none) continue;
    const Index process = timeline.process_of(operation);
    ranks[process].process = process;
    if (collective[operation.kernel]) ranks[process].collectives.push_back(operation);
    if (!collective[operation.kernel]) ranks[process].compute += operation.length();
  }
  ranks.erase(
      std::remove_if(ranks.begin(), ranks.end(), [](const RankWork& rank) { return rank.collectives.empty(); }),
      ranks.end());
  return ranks;
}

/// A collective ends on all ranks at nearly the same moment, whenever each arrived. Gives what disagreement is
/// left.
Time align_clocks(std::vector<RankWork>& ranks) {
  Time worst{};
  for (auto& rank : ranks) {
    std::vector<Time> differences;
    for (std::size_t i = 0; i < rank.collectives.size(); ++i)
      differences.push_back(rank.collectives[i].end - ranks[0].collectives[i].end);
    rank.offset = median(differences);
    for (auto& difference : differences) difference = std::chrono::abs(difference - rank.offset);
    worst = std::max(worst, median(differences));
  }
  return worst;
}

}  // namespace

std::optional<Arrivals> match_collectives(const Timeline& timeline) {
  auto ranks = work_by_rank(timeline);
  const auto differs = [&](const RankWork& rank) { return rank.collectives.size() != ranks[0].collectives.size(); };
  if (ranks.size() < 2 || std::any_of(ranks.begin(), ranks.end(), differs)) return std::nullopt;
  Arrivals arrivals;
  arrivals.collectives = ranks[0].collectives.size();
  arrivals.uncertainty = align_clocks(ranks);
  std::vector<Time> computes;
  for (const auto& rank : ranks) {
    computes.push_back(rank.compute);
    arrivals.span = std::max(arrivals.span, rank.collectives.back().end - rank.collectives.front().start);
  }
  const Time usual_compute = quantile(computes, 0.49);
  for (const auto& rank : ranks) {
    const int number = timeline.processes[rank.process].rank.value_or(static_cast<int>(arrivals.ranks.size()));
    arrivals.ranks.push_back({rank.process, number, 0, {}, rank.compute - usual_compute});
  }
  for (std::size_t i = 0; i < arrivals.collectives; ++i) {
    std::vector<Time> times;
    for (const auto& rank : ranks) times.push_back(rank.collectives[i].start - rank.offset);
    const auto last = std::max_element(times.begin(), times.end());
    auto& rank = arrivals.ranks[static_cast<std::size_t>(last - times.begin())];
    const Time arrived = *last;
    times.erase(last);
    ++rank.times_last;
    rank.delay += arrived - median(times);
  }
  return arrivals;
}

}  // namespace gpudiag
