#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpudiag {

namespace fs = std::filesystem;

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

/// $TMPDIR, and then the system's.
std::vector<fs::path> usual_temporary_folders();
/// For what gpudiag needs while a command runs. The command's own temporary folder comes last, since it may empty
/// that. `for_programs` puts file systems last that do not allow them.
std::vector<fs::path> folders_beside_a_command(bool for_programs = false);

/// A folder that only this user can enter, removed with all that it holds.
class TemporaryFolder {
 public:
  /// In the first of these folders that can be written to.
  explicit TemporaryFolder(const std::vector<fs::path>& parents = usual_temporary_folders());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

std::optional<std::string> read_file(const fs::path& path, std::size_t at_most = std::string::npos);
/// False for a file system that is mounted noexec.
bool allows_programs(const fs::path& folder);
bool write_all(int fd, std::string_view bytes);
/// Writes the whole file or leaves `path` as it was. One that is replaced keeps its mode and owner. Throws
/// InputError.
void write_file(const fs::path& path, std::string_view bytes, unsigned mode = 0666,
                std::optional<std::pair<unsigned, unsigned>> owner_and_group = {});
/// The variable's value; empty if it is not set.
std::string environment(const char* name);
/// gpudiag's folder under $`variable`, or under `below_home` in $HOME. Made if missing; none if that fails or
/// it would lie in another user's folder, as under `sudo -E`.
std::optional<fs::path> user_folder(const char* variable, const char* below_home);

}  // namespace gpudiag
