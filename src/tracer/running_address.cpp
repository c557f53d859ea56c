#include "running_address.hpp"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "gpudiag/support/files.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag::tracer {
namespace {

constexpr Time period = 4ms;  // Of the thread's CPU time.

/// A filter on system calls may kill the process for making this one.
bool is_filtered() { return !contains(read_file("/proc/self/status").value_or(""), "Seccomp:\t0"); }

}  // namespace

RunningAddress::RunningAddress(int thread) : page_(static_cast<std::size_t>(sysconf(_SC_PAGESIZE))) {
  if (is_filtered()) return;
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_SOFTWARE;
  event.config = PERF_COUNT_SW_TASK_CLOCK;
  event.sample_period = period.count();
  event.sample_type = PERF_SAMPLE_IP;
  event.exclude_kernel = 1;
  event.exclude_hv = 1;
  constexpr unsigned long close_on_exec = 8;
  // The mapping keeps the event alive, so the program never sees a descriptor of ours.
  const Descriptor file(static_cast<int>(syscall(SYS_perf_event_open, &event, thread, -1, -1, close_on_exec)));
  void* ring = file ? mmap(nullptr, 2 * page_, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0) : MAP_FAILED;
  if (ring != MAP_FAILED) ring_ = ring;
}

RunningAddress::~RunningAddress() {
  if (ring_ != nullptr) munmap(ring_, 2 * page_);
}

std::optional<std::uintptr_t> RunningAddress::latest() {
  if (ring_ == nullptr) return std::nullopt;
  auto& control = *static_cast<perf_event_mmap_page*>(ring_);
  const auto read = [&](std::uint64_t at, auto& value) {
    std::memcpy(&value, static_cast<const char*>(ring_) + page_ + at % page_, sizeof value);
  };
  const std::uint64_t head = __atomic_load_n(&control.data_head, __ATOMIC_ACQUIRE);
  std::optional<std::uintptr_t> address;
  perf_event_header record{};
  for (std::uint64_t at = control.data_tail; at < head; at += std::max<std::size_t>(record.size, sizeof record)) {
    read(at, record);
    if (record.type == PERF_RECORD_SAMPLE) read(at + sizeof record, address.emplace());
  }
  __atomic_store_n(&control.data_tail, head, __ATOMIC_RELEASE);
  return address;
}

}  // namespace gpudiag::tracer
