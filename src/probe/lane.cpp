#include "lane.hpp"

#include <cstring>
#include <utility>

#include "gpudiag/support/clock.hpp"

namespace gpudiag {
namespace {

constexpr std::size_t copy_bytes = std::size_t{256} << 10U;
/// A few microseconds, like a layer of a small network.
constexpr Bench::Shape layer{1, 32, 200};

}  // namespace

// The first kernel has a slot of its own, and all the others share the second.
Lane::Lane(const Driver& driver, int ordinal) : bench_(driver, ordinal, 1, 2), pageable_(2 * copy_bytes) {
  void* pinned = nullptr;
  driver.allocate_pinned(&pinned, 2 * copy_bytes);
  pinned_ = static_cast<char*>(pinned);
  driver.allocate(&buffer_, copy_bytes);
}

/// Each GPU has its own clock. A kernel runs between two readings of the host's, and the closest pair counts.
void Lane::compare_clocks() {
  Time closest = Time::max();
  for (int attempt = 0; attempt < 8; ++attempt) {
    bench_.clear_slots();
    const Time before = monotonic_now();
    const Time taken = bench_.time([&] { bench_.launch(layer, 0, 0); });
    const auto slot = bench_.read_slots(1)[0];
    if (taken < closest) clock_offset_ = before + taken / 2 - Time(slot.start / 2 + slot.end / 2);
    closest = std::min(closest, taken);
  }
}

void Lane::prepare(int kernels, bool pinned) {
  const auto& driver = bench_.driver();
  bench_.make_current();
  if (std::exchange(kernels_, kernels) != kernels) {
    constexpr int relaxed = 2;
    Driver::Handle graph = nullptr;
    driver.begin_capture(bench_.stream(0), relaxed);
    launch(0, kernels);
    driver.end_capture(bench_.stream(0), &graph);
    driver.instantiate_graph(&graph_, graph, nullptr, nullptr, 0);
    compare_clocks();
  }
  bench_.clear_slots();
  host_ = pinned ? pinned_ : pageable_.data();
  std::memset(host_, host_[0] + 1, copy_bytes);
}

void Lane::copy_in() const {
  bench_.make_current();
  bench_.driver().upload(buffer_, host_, copy_bytes, bench_.stream(0));
}

void Lane::launch(int first, int end) const {
  bench_.make_current();
  for (int i = first; i < end; ++i) bench_.launch(layer, 0, i == 0 ? 0 : 1);
}

void Lane::launch_graph() const {
  bench_.make_current();
  bench_.driver().launch_graph(graph_, bench_.stream(0));
}

void Lane::copy_out() const {
  bench_.make_current();
  bench_.driver().download(host_ + copy_bytes, buffer_, copy_bytes, bench_.stream(0));
}

void Lane::wait() const {
  bench_.make_current();
  bench_.driver().synchronize_stream(bench_.stream(0));
}

Time Lane::checked_start() const {
  bench_.make_current();
  if (std::memcmp(host_, host_ + copy_bytes, copy_bytes) != 0)
    throw DriverError({DriverFailure::Cause::wrong_result, "Data copied to the GPU and back had changed."});
  return Time(bench_.checked_slots(layer, 1)[0].start) + clock_offset_;
}

}  // namespace gpudiag
