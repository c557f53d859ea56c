#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gpudiag/support/error.hpp"
#include "gpudiag/support/files.hpp"
#include "gpudiag/trial/bisect.hpp"
#include "reruns.hpp"

namespace gpudiag {

/// A signal asked gpudiag to stop, so the run that it cut short shows nothing.
struct Interrupted : InputError {
  Interrupted() : InputError("interrupted.") {}
};

/// The start and the end of that part of the output: errors are rarely in the middle of a long log.
std::string read_part(int file, std::size_t from, std::size_t to);

/// A file for a run's output. Throws InputError.
Descriptor create_output_file(const fs::path& path);

/// Runs the command in each of the ways that a bisection needs, with its output kept in a file.
class Runner {
 public:
  struct Outcome {
    CommandRun run;
    Failure failure;
    std::string recording;  ///< From gpudiag's own tracer.
  };

  Runner(RecordOptions options, std::string nsys, bool in_place);

  /// With `follow`, the failure is that of the deepest process.
  Outcome untraced(bool follow);
  Outcome traced(unsigned layers, bool follow, bool blocking_launches = false);
  /// Throws InputError if it is itself broken, which would look like its breaking the command.
  void check_nsys();
  Outcome under_nsys(const std::vector<std::string>& flags);
  /// In the report of the last run under nsys that passed.
  std::optional<std::size_t> nsys_kernels() const { return nsys_kernels_; }

 private:
  Outcome run(bool follow, const Reruns::Start& start);
  Outcome run_plain(const std::vector<std::string>& arguments, bool follow);

  RecordOptions options_;
  std::string nsys_;
  TemporaryFolder scratch_{folders_beside_a_command()};
  Reruns reruns_;
  std::optional<std::size_t> nsys_kernels_;
};

}  // namespace gpudiag
