#include "copy.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "gpudiag/sandbox/overlay.hpp"

namespace gpudiag {
namespace {

/// FICLONE, which the headers of an old system lack. XFS and Btrfs then share the blocks, at no cost.
constexpr unsigned long share_blocks = _IOW(0x94, 9, int);

/// Holes stay holes: a database's file can be a terabyte that holds almost nothing.
bool copy_data(int from, int to, off_t size) {
  for (off_t at = lseek(from, 0, SEEK_DATA); at >= 0 && at < size; at = lseek(from, at, SEEK_DATA)) {
    const off_t hole = lseek(from, at, SEEK_HOLE);
    if (hole <= at || lseek(to, at, SEEK_SET) < 0) return false;
    while (at < hole) {
      const auto count = sendfile(to, from, &at, static_cast<std::size_t>(hole - at));
      if (count == 0 || (count < 0 && errno != EINTR)) return false;
    }
  }
  return ftruncate(to, size) == 0;
}

int copy_regular_file(const std::string& from, const std::string& to, const struct stat& status,
                      bool with_content) {
  const Descriptor source(with_content ? open(from.c_str(), O_RDONLY | O_CLOEXEC) : -1);
  if (with_content && !source) return errno;
  const Descriptor copy(open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!copy) return errno;
  if (!with_content || ioctl(copy.get(), share_blocks, source.get()) == 0) return 0;
  constexpr std::uint64_t block_bytes = 512;
  const auto bytes = static_cast<std::uint64_t>(status.st_blocks) * block_bytes;
  // Others write to this disk too, so a copy takes at most half of what is free.
  std::error_code ignored;
  if (bytes <= fs::space(to, ignored).available / 2 && copy_data(source.get(), copy.get(), status.st_size))
    return 0;
  unlink(to.c_str());
  throw Overlay::NoRoom{from, bytes};
}

}  // namespace

int copy_entry(const std::string& from, const std::string& to, bool with_content) {
  struct stat status {};
  if (lstat(from.c_str(), &status) != 0) return errno;
  std::error_code error;
  if (S_ISREG(status.st_mode)) {
    if (const int failure = copy_regular_file(from, to, status, with_content)) return failure;
  } else if (S_ISLNK(status.st_mode)) {
    fs::copy_symlink(from, to, error);
  } else if (S_ISDIR(status.st_mode)) {
    fs::create_directory(to, error);
  } else if (mknod(to.c_str(), status.st_mode, status.st_rdev) != 0) {
    return errno;
  }
  if (error) return error.value();
  // Only root can give it away. Another user's copy of a file that a group may write must stay writable.
  const bool has_its_owner = lchown(to.c_str(), status.st_uid, status.st_gid) == 0;
  const mode_t more = S_ISDIR(status.st_mode) ? S_IRWXU : has_its_owner ? 0 : S_IRUSR | S_IWUSR;
  if (!S_ISLNK(status.st_mode)) chmod(to.c_str(), (status.st_mode & ALLPERMS) | more);
  const std::array times{status.st_atim, status.st_mtim};
  utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  return 0;
}

}  // namespace gpudiag
