// What Debian's static libraries expect of a newer glibc than the one that the packages are built for. Before 2.33,
// the stat functions were not in the library by these names; on 64 bits each is the same as its form without "64".
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>

extern "C" {

// By other names here, since the headers define these inline.
int stat_at(int folder, const char* path, void* status, int flags) {
  return static_cast<int>(syscall(SYS_newfstatat, folder, path, status, flags));
}
int new_stat(const char* path, void* status) asm("stat64");
int new_lstat(const char* path, void* status) asm("lstat64");
int new_fstat(int file, void* status) asm("fstat64");

int new_stat(const char* path, void* status) { return stat_at(AT_FDCWD, path, status, 0); }
int new_lstat(const char* path, void* status) { return stat_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW); }
int new_fstat(int file, void* status) { return stat_at(file, "", status, AT_EMPTY_PATH); }

int fcntl64(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  return fcntl(file, command, argument);
}

void* reallocarray(void* block, std::size_t count, std::size_t size) {
  std::size_t bytes = 0;
  if (!__builtin_mul_overflow(count, size, &bytes)) return std::realloc(block, bytes);
  errno = ENOMEM;
  return nullptr;
}

}  // extern "C"
