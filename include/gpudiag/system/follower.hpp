#pragma once

#include <map>
#include <optional>
#include <vector>

#include "gpudiag/model/command.hpp"
#include "gpudiag/model/time.hpp"

namespace gpudiag {

/// Learns how each process of a command ends, through ptrace. That can change what a program does, as with sudo or
/// a debugger, so it is only for runs that explain an earlier one.
class Follower {
 public:
  struct Process {
    int parent = 0;
    CommandRun run;
    Time started{};
    Time last_exec{};
    std::optional<Time> ended;
    std::size_t output_from = 0;  ///< The size of the command's output as it started, and as it ended.
    std::size_t output_to = 0;
  };

  explicit Follower(int output) : output_(output) {}

  /// In the child, before exec. If it is not allowed, the command runs unfollowed.
  static void invite();
  /// Takes what waitpid gave, and lets a stopped process go on.
  void note(int pid, int status);

  const std::map<int, Process>& processes() const { return processes_; }
  /// The process whose failure the command's goes back to. Null if the command was not followed.
  const Process* deepest_failure() const;

 private:
  void add(int pid, int parent);
  std::size_t output_size() const;

  int output_;
  int root_ = 0;
  std::map<int, Process> processes_;
  std::map<int, int> process_of_thread_;
};

}  // namespace gpudiag
