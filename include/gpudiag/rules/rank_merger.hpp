#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "gpudiag/model/report.hpp"
#include "gpudiag/rules/skew.hpp"
#include "gpudiag/rules/totals.hpp"

namespace gpudiag {

/// Answers `skew` for a file per rank, keeping only a summary of each.
class RankMerger {
 public:
  /// `order` is the file's place among the inputs. Several threads may call this at once.
  void add(std::size_t order, const Evidence& evidence);
  /// None unless the collectives of several ranks could be matched.
  std::optional<Report> finish(Source source);

 private:
  struct Summary {
    Report report;
    std::vector<RankWork> ranks;
    std::vector<Process> processes;
  };

  std::mutex mutex_;
  std::map<std::size_t, Summary> summaries_;
  WorkTotals totals_;
};

}  // namespace gpudiag
