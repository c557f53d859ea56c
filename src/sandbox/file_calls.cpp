#include "file_calls.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>

#include "call_numbers.hpp"

namespace gpudiag {
namespace {

/// Programs fall back on older calls for these.
constexpr std::initializer_list<long> unavailable{call_number::io_uring_setup, call_number::openat2,
                                                  SYS_open_by_handle_at};

sock_filter load(std::size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(offset));
}
sock_filter give(std::uint32_t verdict) { return BPF_STMT(BPF_RET | BPF_K, verdict); }
/// Goes on if the test holds, and else skips so many instructions.
sock_filter unless(std::uint16_t test, long value, std::uint8_t skipped) {
  return BPF_JUMP(static_cast<std::uint16_t>(BPF_JMP | test | BPF_K), static_cast<std::uint32_t>(value), 0,
                  skipped);
}

}  // namespace

const std::vector<FileCall>& file_calls() {
  using Action = FileCall::Action;
  constexpr int none = FileCall::none;
  constexpr FileCall::Name path{none, 0}, at{0, 1}, descriptor{0, none};
  constexpr bool follows = true, of_the_link = false;
  static const std::vector<FileCall> table {
    {SYS_openat, Action::open, at, follows, 2}, {SYS_newfstatat, Action::read_status, at, follows, 3},
        {call_number::statx, Action::read_status, at, follows, 2}, {SYS_faccessat, Action::read, at},
        {call_number::faccessat2, Action::read, at, follows, 3},
        {SYS_readlinkat, Action::read_link, at, of_the_link}, {SYS_chdir, Action::read, path},
        {SYS_statfs, Action::read, path}, {SYS_getxattr, Action::read, path}, {SYS_listxattr, Action::read, path},
        {SYS_lgetxattr, Action::read, path, of_the_link}, {SYS_llistxattr, Action::read, path, of_the_link},
        {SYS_inotify_add_watch, Action::read, {none, 1}}, {SYS_getdents64, Action::list, descriptor},
        {SYS_getcwd, Action::get_folder}, {SYS_mkdirat, Action::make, at, of_the_link},
        {SYS_mknodat, Action::make, at, of_the_link}, {SYS_symlinkat, Action::make, {1, 2}, of_the_link},
        {SYS_truncate, Action::change, path}, {SYS_fchmodat, Action::change, at},
        {call_number::fchmodat2, Action::change, at, follows, 3}, {SYS_fchownat, Action::change, at, follows, 4},
        {SYS_utimensat, Action::change, at, follows, 3}, {SYS_setxattr, Action::change, path},
        {SYS_removexattr, Action::change, path}, {SYS_lsetxattr, Action::change, path, of_the_link},
        {SYS_lremovexattr, Action::change, path, of_the_link}, {SYS_fchmod, Action::change, descriptor},
        {SYS_fchown, Action::change, descriptor}, {SYS_fsetxattr, Action::change, descriptor},
        {SYS_fremovexattr, Action::change, descriptor}, {SYS_unlinkat, Action::remove, at, of_the_link, 2},
        {SYS_renameat, Action::rename, at, of_the_link, none, {2, 3}},
        {call_number::renameat2, Action::rename, at, of_the_link, 4, {2, 3}},
        {SYS_linkat, Action::link, at, of_the_link, 4, {2, 3}}, {SYS_execve, Action::execute, path},
        {call_number::execveat, Action::execute, at, follows, 4}, {SYS_bind, Action::bind},
        {SYS_connect, Action::connect}, {SYS_mount, Action::mount}, {SYS_umount2, Action::mount},
        {SYS_pivot_root, Action::mount}, {SYS_chroot, Action::mount}, {SYS_setns, Action::mount},
        {call_number::open_tree, Action::mount}, {call_number::move_mount, Action::mount},
        {call_number::fsopen, Action::mount}, {call_number::fspick, Action::mount},
        {call_number::mount_setattr, Action::mount},
#if defined(__x86_64__)
        {SYS_open, Action::open, path, follows, 1}, {SYS_creat, Action::open, path},
        {SYS_stat, Action::read_status, path}, {SYS_lstat, Action::read_status, path, of_the_link},
        {SYS_access, Action::read, path}, {SYS_readlink, Action::read_link, path, of_the_link},
        {SYS_getdents, Action::list, descriptor}, {SYS_mkdir, Action::make, path, of_the_link},
        {SYS_mknod, Action::make, path, of_the_link}, {SYS_symlink, Action::make, {none, 1}, of_the_link},
        {SYS_chmod, Action::change, path}, {SYS_chown, Action::change, path},
        {SYS_lchown, Action::change, path, of_the_link}, {SYS_utime, Action::change, path},
        {SYS_utimes, Action::change, path}, {SYS_futimesat, Action::change, at},
        {SYS_unlink, Action::remove, path, of_the_link}, {SYS_rmdir, Action::remove_folder, path, of_the_link},
        {SYS_rename, Action::rename, path, of_the_link, none, {none, 1}},
        {SYS_link, Action::link, path, of_the_link, none, {none, 1}},
#endif
  };
  return table;
}

const FileCall* find_file_call(long number) {
  const auto& calls = file_calls();
  const auto found =
      std::find_if(calls.begin(), calls.end(), [&](const FileCall& call) { return call.number == number; });
  return found != calls.end() ? &*found : nullptr;
}

bool install_file_call_filter() {
  constexpr std::uint32_t too_old = SECCOMP_RET_ERRNO | ENOSYS;
  std::vector<sock_filter> program{load(offsetof(seccomp_data, arch)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call_number::architecture, 1, 0),
                                   give(SECCOMP_RET_TRACE | foreign_call),
                                   load(offsetof(seccomp_data, nr)),
                                   unless(BPF_JGT, call_number::last_known, 1),
                                   give(too_old)};
  for (const long number : unavailable) program.insert(program.end(), {unless(BPF_JEQ, number, 1), give(too_old)});
  for (const auto& call : file_calls()) {
    if (call.action != FileCall::Action::read_status || call.flags == FileCall::none) {
      program.insert(program.end(), {unless(BPF_JEQ, call.number, 1), give(SECCOMP_RET_TRACE)});
      continue;
    }
    // That is how the C library asks about an open file, which needs no help.
    const auto flags = offsetof(seccomp_data, args) + sizeof(std::uint64_t) * static_cast<std::size_t>(call.flags);
    program.insert(program.end(), {unless(BPF_JEQ, call.number, 4), load(flags), unless(BPF_JSET, AT_EMPTY_PATH, 1),
                                   give(SECCOMP_RET_ALLOW), give(SECCOMP_RET_TRACE)});
  }
  program.push_back(give(SECCOMP_RET_ALLOW));
  const sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

}  // namespace gpudiag
