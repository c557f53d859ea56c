#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "arrays.hpp"
#include "gpudiag/trial/printed_results.hpp"

namespace gpudiag {

/// As much of the files that a run wrote as is needed to compare them, once they have been thrown away.
struct WrittenFiles {
  struct File {
    std::size_t hash = 0;
    std::optional<std::string> text{};  ///< Of a long one, its start.
    bool text_is_all = false;
    std::optional<Arrays> arrays{};
  };

  WrittenFiles() = default;
  /// `real_paths` are by the path that the command knows.
  WrittenFiles(const std::map<std::string, std::string>& real_paths, std::vector<std::string> removed_paths);

  std::map<std::string, File> files;
  std::vector<std::string> removed;
};

/// With `trains`, the arrays of a file are judged together, since an optimizer's state drifts far from rounding.
Agreement compare_written(const std::vector<const WrittenFiles*>& unchanged, const WrittenFiles& changed,
                          const Leeway& leeway, bool whole_runs, bool trains);

}  // namespace gpudiag
