#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>

namespace gpudiag::cli {

/// The name of an output, and the file that had it when gpudiag started. Only that file may be replaced.
class ClaimedFile {
 public:
  explicit ClaimedFile(std::string path);

  /// Gives where the bytes went: under another name, if the command or another gpudiag has taken this one since.
  /// Throws InputError.
  std::string write(const std::string& bytes);
  /// Under a free name like this one, with `mark` before its extension.
  std::string write_beside(const std::string& mark, const std::string& bytes) const;

 private:
  using Version = std::optional<std::tuple<std::uint64_t, std::int64_t, std::int64_t, std::int64_t>>;
  Version version_now() const;

  std::string path_;
  Version version_;
};

/// "run.gpudiag" and "2" give "run.2.gpudiag".
std::string name_with(const std::string& path, const std::string& mark);

}  // namespace gpudiag::cli
