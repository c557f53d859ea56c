#pragma once

#include <vector>

namespace gpudiag {

/// A system call that names a file, and where its arguments are.
struct FileCall {
  static constexpr int none = -1;
  enum class Action {
    read,
    read_status,
    read_link,
    open,
    make,
    change,  ///< Of a file's size, mode, owner, times or attributes.
    remove,
    remove_folder,
    rename,
    link,
    execute,
    list,
    get_folder,
    bind,
    connect,
    mount,  ///< After it, a path no longer means to the command what it means to gpudiag.
  };
  /// The indices of a path and of the open folder that it is relative to. With only the latter, that is the file.
  struct Name {
    int folder = none;
    int path = none;
  };

  long number;
  Action action;
  Name name{};
  bool follows_links = true;  ///< Unless its flags say otherwise.
  int flags = none;
  Name second{};
};

const std::vector<FileCall>& file_calls();
/// Null if it is not among them.
const FileCall* find_file_call(long number);

/// Has each of these calls, from now on, wait for this process's tracer, and any that would get around them fail
/// as if the kernel were too old for it. False, with errno set, if that is not allowed.
bool install_file_call_filter();
/// What the filter tells the tracer of a call by a 32-bit program.
inline constexpr unsigned long foreign_call = 1;

}  // namespace gpudiag
