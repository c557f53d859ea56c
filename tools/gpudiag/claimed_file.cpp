#include "claimed_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "gpudiag/support/clock.hpp"
#include "gpudiag/support/files.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/log.hpp"
#include "output_files.hpp"

namespace gpudiag::cli {
namespace {

/// Has several gpudiags take turns in one folder. One that is kept waiting, or cannot lock, goes on.
Descriptor turn_in_the_folder_of(const fs::path& file) {
  Descriptor folder(open((file.has_parent_path() ? file.parent_path() : ".").c_str(), O_RDONLY | O_CLOEXEC));
  poll_until(10s, [&] { return flock(folder.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; });
  return folder;
}

std::string free_name_like(const std::string& path, const std::string& mark) {
  std::error_code ignored;
  const std::string file = fs::is_symlink(path, ignored) ? fs::weakly_canonical(path, ignored).string() : path;
  auto name = name_with(file, mark);
  for (int number = 2; fs::exists(fs::symlink_status(name, ignored)); ++number)
    name = name_with(file, format("{}-{}", mark, number));
  return name;
}

}  // namespace

std::string name_with(const std::string& path, const std::string& mark) {
  return fs::path(path).replace_extension(mark + fs::path(path).extension().string());
}

ClaimedFile::ClaimedFile(std::string path) : path_(std::move(path)), version_(version_now()) {}

ClaimedFile::Version ClaimedFile::version_now() const {
  struct stat status {};
  if (path_ == "-" || stat(path_.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
    return std::nullopt;
  return std::tuple(status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::string ClaimedFile::write(const std::string& bytes) {
  std::error_code ignored;
  const bool is_a_stream = path_ == "-" || (fs::exists(path_, ignored) && !fs::is_regular_file(path_, ignored));
  const auto turn = is_a_stream ? Descriptor() : turn_in_the_folder_of(path_);
  if (const auto now = version_now(); now && now != version_) {
    auto other = free_name_like(path_, "gpudiag");
    write_output(other, bytes);
    tell(format("{} was written during the run, so it stays, and gpudiag's is {}.", path_, other));
    return other;
  }
  write_output(path_, bytes);
  version_ = version_now();
  return path_;
}

std::string ClaimedFile::write_beside(const std::string& mark, const std::string& bytes) const {
  const auto turn = turn_in_the_folder_of(path_);
  auto other = free_name_like(path_, mark);
  write_output(other, bytes);
  return other;
}

}  // namespace gpudiag::cli
