#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpudiag::cli {

struct OutputFile {
  static constexpr std::size_t head_bytes = 4096;

  const char* option;
  std::string path;  ///< Empty if it was not asked for; "-" is standard output.
  const char* kind;
  bool (*is_of_kind)(std::string_view head);
};

/// Throws InputError if one cannot be written, or would replace an input, another output or a file of another kind.
void check_outputs(const std::vector<OutputFile>& outputs, const std::vector<std::string>& inputs);

/// Under sudo, the file belongs to whoever ran sudo. Throws InputError.
void write_output(const std::string& path, const std::string& bytes);

/// For a file's name, in UTC.
std::string time_stamp();

/// For a recording that could not be saved where it was meant to be. Gives its path.
std::optional<std::string> keep_recording_elsewhere(const std::string& recording);

/// Keeps a live run's report among the last few, and says where.
void keep_in_state_folder(const std::string& json);

}  // namespace gpudiag::cli
