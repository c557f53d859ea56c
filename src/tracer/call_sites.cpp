#include "call_sites.hpp"

#include <unwind.h>

#include <array>
#include <unordered_set>
#include <utility>

#include "gpudiag/record/identity.hpp"

namespace gpudiag::tracer {
namespace {

/// A program that builds code as it runs could otherwise grow the table without end.
constexpr std::size_t max_stacks = 20'000;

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

std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
  return hash ^ hash >> 32U;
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

void CallSites::sample(CallKind kind, std::uint32_t correlation) {
  auto& budget = kind == CallKind::launch || kind == CallKind::fill ? launches_ : others_;
  const Time start = monotonic_now();
  // A module load is rare and slow anyway, and its stack alone says which library it is for.
  const bool budgeted = kind != CallKind::load_module;
  if (budgeted && !budget.allows(start)) {
    skipped_.fetch_add(1, std::memory_order_relaxed);
    return;
  }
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

  const std::lock_guard lock(mutex_);
  auto known = stack_ids_.find(hash);
  if (known == stack_ids_.end() && stacks_.size() < max_stacks) {
    auto& stack = stacks_.emplace_back();
    stack.native.assign(native.addresses.data(), native.addresses.data() + native.depth);
    for (std::size_t i = 0; i < python_depth; ++i) {
      stack.python.push_back({python_->function(frames[i]), python_->file(frames[i]), python_->line(frames[i])});
    }
    known = stack_ids_.emplace(hash, stacks_.size()).first;
  }
  const Time cost = monotonic_now() - start;
  if (budgeted) budget.spend(start, cost);
  spent_ += cost;
  if (known == stack_ids_.end()) return;
  ++taken_;
  samples_.push_back({{start.count(), cost.count(), correlation, static_cast<wire::Number>(known->second)},
                      &stacks_[known->second - 1]});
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
  std::unordered_set<wire::Number> defined;
  for (const auto& [site, stack] : samples) {
    if (defined.insert(site.stack).second) {
      for (const auto address : stack->native)
        writer.add(wire::Frame{site.stack, static_cast<wire::Number>(address), 0, 0, 0});
      for (const auto& frame : stack->python) {
        writer.add(wire::Frame{site.stack, 0, writer.text(frame.function), writer.text(frame.file), frame.line});
      }
    }
    writer.add(site);
    if (writer.full()) defined.clear();
    sink.write_block_if_full();
  }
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
