#pragma once

#include <map>
#include <string>
#include <vector>

#include "gpudiag/support/files.hpp"
#include "gpudiag/system/frameworks.hpp"

namespace gpudiag {

/// Has every Python of a command run one of the modules in src/record/hook as it starts.
class PythonHook {
 public:
  /// `imported` are the other modules that it needs.
  explicit PythonHook(const std::string& module, std::vector<std::string> imported = {});

  /// The variables that start it, for a command that would have had this PYTHONPATH.
  std::map<std::string, std::string> environment(const std::string& python_path) const;

  const fs::path& folder() const { return folder_.path(); }

  /// What the module has written in each process so far: lines of fields.
  std::map<int, std::vector<std::vector<std::string>>> results(const char* extension = ".tsv") const;

 private:
  TemporaryFolder folder_{folders_beside_a_command()};
  /// By this name, the hook's frames are known not to be the user's.
  fs::path modules_ = folder_.path() / "site-packages";
  std::string module_;
};

}  // namespace gpudiag
