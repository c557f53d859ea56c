#pragma once

#include <string>
#include <vector>

#include "gpudiag/model/report.hpp"

namespace gpudiag {

/// The conditions of --require and --fail-on.
class Gates {
 public:
  /// `condition` is like "concurrency>=3". Both throw InputError for one that can never be checked.
  void require(const std::string& condition);
  /// `what` is "warning", "error" or a finding's id.
  void fail_on(const std::string& what);

  /// Findings of this id, and those that they explain, then fail no gate.
  void ignore(const std::string& id);

  void mark_ignored(Report& report) const;
  /// Every gate fails on a report that is unsound, and on a metric or an id that was not measured.
  std::vector<GateResult> check(const Report& report) const;

 private:
  struct Requirement {
    std::string text, metric, comparison;
    double bound;
  };
  std::vector<Requirement> requirements_;
  std::vector<std::string> refused_, ignored_;
};

}  // namespace gpudiag
