#pragma once

#include "gpudiag/report/gates.hpp"
#include "options.hpp"

namespace gpudiag::cli {

/// Where a report goes, and the gates that it must pass.
class Outputs {
 public:
  /// Throws InputError, before any work is done, for a gate that cannot be checked or a file that must not be
  /// replaced.
  explicit Outputs(const Options& options);

  bool uses_standard_output() const { return options_.json == "-"; }
  void save_recording(const std::string& recording);
  /// Makes and writes the report, and gives the exit status. A live run's report is also kept in the state folder.
  int deliver(Evidence& evidence, Question question, Source source);
  /// The same for a report that is already made.
  int publish(Report report);

 private:
  const Options& options_;
  Gates gates_;
  bool failed_ = false;
};

}  // namespace gpudiag::cli
