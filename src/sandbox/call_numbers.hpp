#pragma once

#include <linux/audit.h>
#include <sys/syscall.h>

#include <cstdint>

/// The system calls that the headers of the oldest supported system lack.
namespace gpudiag::call_number {

#if defined(__x86_64__)
inline constexpr std::uint32_t architecture = AUDIT_ARCH_X86_64;
inline constexpr int renameat2 = 316, execveat = 322, statx = 332;
#elif defined(__aarch64__)
inline constexpr std::uint32_t architecture = 0xC00000B7;
inline constexpr int renameat2 = 276, execveat = 281, statx = 291;
#endif
// From Linux 5.1 on, every architecture has the same numbers.
inline constexpr int io_uring_setup = 425, open_tree = 428, move_mount = 429, fsopen = 430, fspick = 433,
                     openat2 = 437, faccessat2 = 439, mount_setattr = 442, fchmodat2 = 452;
/// Later calls may change files in ways that are not known here.
inline constexpr int last_known = 462;

}  // namespace gpudiag::call_number
