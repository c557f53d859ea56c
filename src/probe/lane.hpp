#pragma once

#include <vector>

#include "gpudiag/probe/bench.hpp"

namespace gpudiag {

/// One stream of one GPU, which copies in, runs a number of short kernels and copies out. Each of its functions
/// makes its own context current first.
class Lane {
 public:
  Lane(const Driver& driver, int ordinal);

  /// Clears the results, and captures a graph of that many kernels if there is none.
  void prepare(int kernels, bool pinned);
  void copy_in() const;
  /// Kernels `first` up to `end`.
  void launch(int first, int end) const;
  void launch_graph() const;
  void copy_out() const;
  void wait() const;
  /// When the first kernel began, on the host's clock. Throws DriverError if a result or the copied data is wrong.
  Time checked_start() const;

 private:
  void compare_clocks();

  Bench bench_;
  Time clock_offset_{};
  Driver::Address buffer_ = 0;
  char* pinned_ = nullptr;
  std::vector<char> pageable_;
  char* host_ = nullptr;  ///< Twice the copy's size: what goes in, then what comes out.
  int kernels_ = 0;
  Driver::Handle graph_ = nullptr;
};

}  // namespace gpudiag
