#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "gpudiag/record/block.hpp"

namespace gpudiag::tracer {

struct LoadedFile {
  std::string path;
  std::string build_id;
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  std::uintptr_t bias = 0;
};

std::vector<LoadedFile> loaded_files();

/// Writes each loaded file once.
class MappingLog {
 public:
  void write_new(wire::BlockWriter& writer);

 private:
  unsigned long long loads_seen_ = 0;
  std::set<std::pair<std::uintptr_t, std::string>> written_;
};

}  // namespace gpudiag::tracer
