#include "gap_sampler.hpp"

#include <pthread.h>

#include <random>
#include <thread>
#include <utility>

#include "gpudiag/support/clock.hpp"
#include "gpudiag/system/procfs.hpp"
#include "python_threads.hpp"

namespace gpudiag::tracer {
namespace {

constexpr Time usual_period = 10ms;
/// In one long gap the samples thin out to this, so that an idle server costs nothing.
constexpr Time longest_period = 250ms;
/// A thread that calls CUDA more often than this is left alone: taking the GIL from it would slow the loop.
constexpr Time quiet = 500us;

}  // namespace

const Stack* GapSampler::python_stack(const Callers::Thread& thread, unsigned activity) {
  const auto glimpse = python_->glimpse(thread.python_state);
  auto frames = python_stack_of(thread.handle, glimpse);
  if (glimpse.empty() && callers_.activity() != activity)
    return nullptr;  // The gap ended during the wait for the GIL.
  std::uint64_t hash = 1;
  for (const auto& frame : frames)
    hash = mix(mix(hash, std::hash<std::string>{}(frame.file + frame.function)), static_cast<unsigned>(frame.line));
  return frames.empty() ? nullptr : stacks_.find(hash, [&](Stack& stack) { stack.python = std::move(frames); });
}

const Stack* GapSampler::native_stack(std::uintptr_t address) {
  // A frame holds a return address, which is looked up one byte back.
  return stacks_.find(mix(2, address), [&](Stack& stack) { stack.native = {address + 1}; });
}

RunningAddress* GapSampler::addresses_of(int thread) {
  constexpr std::size_t most_threads = 8;
  if (python_ != nullptr || (addresses_.size() == most_threads && addresses_.count(thread) == 0)) return nullptr;
  return &addresses_.try_emplace(thread, thread).first->second;
}

void GapSampler::run_until(const std::atomic<bool>& finished) {
  pthread_setname_np(pthread_self(), "gpudiag-sample");
  std::minstd_rand chance;
  Time period = usual_period;
  for (Time last = monotonic_now(); !finished;) {
    const unsigned at_first = callers_.activity();
    // A fixed period could fall in step with the loop.
    std::this_thread::sleep_for(scaled(period, std::uniform_real_distribution(0.5, 1.5)(chance)));
    const unsigned before = callers_.activity();
    period = before == at_first ? std::min(longest_period, scaled(period, 1.1)) : usual_period;
    std::this_thread::sleep_for(quiet);

    const Time now = monotonic_now();
    const Time since = now - std::exchange(last, now);
    const auto thread = callers_.feeder();
    const auto in_the_gap = [&] { return callers_.activity() == before; };
    if (thread.id == 0 || !in_the_gap() || callers_.is_in_a_call(thread.id)) continue;
    const char state = thread_state(thread.id);
    auto* addresses = addresses_of(thread.id);
    const auto address = addresses != nullptr ? addresses->latest() : std::nullopt;
    const Stack* stack = python_ != nullptr        ? python_stack(thread, before)
                         : address && state == 'R' ? native_stack(*address)
                                                   : nullptr;
    // The wait for the GIL belongs to this sample, not to the next.
    const Time waited = in_the_gap() ? monotonic_now() - now : 0ns;
    last += waited;
    const std::lock_guard lock(mutex_);
    samples_.emplace_back(wire::GapSample{now.count(), (since + waited).count(), thread.id, state, 0}, stack);
  }
  addresses_.clear();
}

void GapSampler::drain(Sink& sink) {
  std::unique_lock lock(mutex_);
  const auto samples = std::exchange(samples_, {});
  lock.unlock();
  StackWriter writer(sink);
  for (const auto& [sample, stack] : samples) writer.add(sample, stack);
}

}  // namespace gpudiag::tracer
