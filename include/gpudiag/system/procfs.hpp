#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gpudiag/model/time.hpp"

namespace gpudiag {

/// From /proc/PID/stat.
struct ProcessStatus {
  int pid = 0;
  int parent = 0;
  std::string name;
  char state = '?';
  Time cpu{};
  Time started_after_boot{};
  std::int64_t major_faults = 0;
  std::int64_t resident_bytes = 0;
};

std::optional<ProcessStatus> process_status(int pid);
/// The letter of a thread of this process; '?' if it has ended.
char thread_state(int thread);
/// The entries of a folder whose names are numbers, such as the processes in /proc.
std::vector<int> numbered_entries(const std::string& folder);

/// Bytes that the process has fetched from storage; 0 if that is hidden.
std::int64_t bytes_read_by(int pid);

/// Follows the descendants of a process. It remembers which processes are not among them, so asking often is cheap.
class ProcessTree {
 public:
  explicit ProcessTree(int root) : root_(root) {}
  std::vector<ProcessStatus> descendants();

 private:
  int root_;
  std::set<int> outsiders_;
};

std::string host_name();

}  // namespace gpudiag
