#include "call_sites.hpp"

#include <unwind.h>

#include <array>
#include <unordered_set>
#include <utility>

#include "gpudiag/support/clock.hpp"

namespace gpudiag::tracer {
namespace {

struct NativeStack {
  std::array<std::uintptr_t, 32> addresses;
  std::size_t depth = 0;
  std::size_t limit = 0;
};

void unwind(NativeStack& stack) {
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& found = *static_cast<NativeStack*>(argument);
        if (const auto address = _Unwind_GetIP(context)) found.addresses[found.depth++] = address;
        return found.depth < found.limit ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &stack);
}

}  // namespace

void Budget::spend(Time now, Time cost) {
  // Once spent, it saves up for a burst. Single samples would always fall on the same call of a loop.
  constexpr Time burst = 200us;
  // One stack that had to be paged in must not silence the seconds that follow.
  constexpr Time dearest = 200us;
  balance_ =
      std::min(reserve_, balance_ + scaled(now - std::exchange(last_, now), share_)) - std::min(cost, dearest);
  if (balance_ < 0ns) resume_ = now + scaled(burst - balance_, 1 / share_);
}

bool CallSites::wanted(CallKind kind) {
  return kind != CallKind::other && kind != CallKind::begin_capture && kind != CallKind::end_capture;
}

const Stack* CallSites::sample(CallKind kind, std::uint32_t correlation) {
  auto& budget = kind == CallKind::launch || kind == CallKind::fill ? launches_ : others_;
  const Time now = monotonic_now();
  if (budget.allows(now)) return take(correlation, &budget);
  if (kind == CallKind::sync_device && device_syncs_.allows(now)) return take(correlation, &device_syncs_);
  skipped_.fetch_add(1, std::memory_order_relaxed);
  return nullptr;
}

const Stack* CallSites::take(std::uint32_t correlation, Budget* budget) {
  const Time start = monotonic_now();
  PythonStack::Frames frames;
  const std::size_t python_depth = python_ ? python_->capture(frames) : 0;
  NativeStack native;
  // Under Python the script's line is the answer; a few native frames are enough to name the library.
  native.limit = python_depth > 0 ? 12 : native.addresses.size();
  unwind(native);

  std::uint64_t hash = 0;
  for (std::size_t i = 0; i < native.depth; ++i) hash = mix(hash, native.addresses[i]);
  for (std::size_t i = 0; i < python_depth; ++i) {
    hash = mix(mix(hash, reinterpret_cast<std::uintptr_t>(frames[i].code)),
               static_cast<std::uint64_t>(frames[i].offset));
  }

  const auto* stack = stacks_.find(hash, [&](Stack& added) {
    added.native.assign(native.addresses.data(), native.addresses.data() + native.depth);
    for (std::size_t i = 0; i < python_depth; ++i)
      added.python.push_back({python_->function(frames[i]), python_->file(frames[i]), python_->line(frames[i])});
  });

  const std::lock_guard lock(mutex_);
  const Time cost = monotonic_now() - start;
  if (budget != nullptr) budget->spend(start, cost);
  spent_ += cost;
  if (stack == nullptr) return nullptr;
  ++taken_;
  samples_.emplace_back(wire::Site{start.count(), cost.count(), correlation, 0}, stack);
  return stack;
}

void CallSites::note_module_load(std::uint32_t correlation, const void* image, const char* path) {
  const std::lock_guard lock(mutex_);
  loads_.emplace_back(
      wire::ModuleLoad{monotonic_now().count(), correlation, reinterpret_cast<wire::Number>(image), 0},
      path != nullptr ? path : "");
}

void CallSites::note_target(const wire::Target& target) {
  const std::lock_guard lock(mutex_);
  // The driver call behind a runtime call names the same things.
  if (targets_.empty() || targets_.back().correlation != target.correlation) targets_.push_back(target);
}

void CallSites::note_milestone(wire::MilestoneKind kind) {
  const std::lock_guard lock(mutex_);
  milestones_.push_back({monotonic_now().count(), kind});
}

void CallSites::drain(Sink& sink) {
  decltype(targets_) targets;
  decltype(samples_) samples;
  decltype(loads_) loads;
  {
    const std::lock_guard lock(mutex_);
    samples.swap(samples_);
    loads.swap(loads_);
    targets.swap(targets_);
    for (const auto& milestone : std::exchange(milestones_, {})) sink.writer.add(milestone);
  }
  auto& writer = sink.writer;
  StackWriter with_stacks(sink);
  for (const auto& [site, stack] : samples) with_stacks.add(site, stack);
  for (const auto& target : targets) {
    writer.add(target);
    sink.write_block_if_full();
  }
  for (auto& [load, path] : loads) {
    load.path = writer.text(path);
    writer.add(load);
    sink.write_block_if_full();
  }
}

void CallSites::add_to(wire::Counters& counters) {
  const std::lock_guard lock(mutex_);
  counters.sites_taken = taken_;
  counters.sites_skipped = skipped_;
  counters.site_time = spent_.count();
}

}  // namespace gpudiag::tracer
