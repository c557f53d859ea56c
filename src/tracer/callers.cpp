#include "callers.hpp"

#include <algorithm>
#include <utility>

#include "gpudiag/support/clock.hpp"
#include "threads.hpp"

namespace gpudiag::tracer {
namespace {

int this_thread() {
  thread_local const auto id = this_thread_id();
  return id;
}

}  // namespace

thread_local Callers::Slot* Callers::held_ = nullptr;

void Callers::enter(const CallTable::Entry& call, const Stack* stack, bool can_block) {
  // The callbacks of launches may have been turned off during one.
  if (const auto* last = held_ != nullptr ? held_->call.load(std::memory_order_relaxed) : nullptr;
      last != nullptr && last->kind == CallKind::launch)
    leave(*last);
  activity_.store(activity() + 1, std::memory_order_relaxed);
  for (std::size_t i = 0; can_block && held_ == nullptr && i < slots_.size(); ++i) {
    auto& slot = slots_[(static_cast<std::size_t>(this_thread()) + i) % slots_.size()];
    int free = 0;
    if (!slot.thread.compare_exchange_strong(free, this_thread())) continue;
    slot.start.store(monotonic_now(), std::memory_order_relaxed);
    slot.stack.store(stack, std::memory_order_release);
    slot.call.store(&call, std::memory_order_release);
    held_ = &slot;
  }
}

void Callers::leave(const CallTable::Entry& call) {
  activity_.store(activity() + 1, std::memory_order_relaxed);
  if (held_ == nullptr || held_->call.load(std::memory_order_relaxed) != &call) return;
  held_->call.store(nullptr, std::memory_order_relaxed);
  std::exchange(held_, nullptr)->thread.store(0, std::memory_order_release);
}

void Callers::feeds(Address python_state) {
  if (launcher_python_state_ != 0 && python_state == 0) return;
  launcher_python_state_ = python_state;
  launcher_id_ = this_thread();
}

bool Callers::is_in_a_call(int thread) const {
  return std::any_of(slots_.begin(), slots_.end(), [&](const Slot& slot) { return slot.thread == thread; });
}

void Callers::write_unfinished(Sink& sink) const {
  StackWriter writer(sink);
  for (const auto& slot : slots_) {
    if (const auto* call = slot.call.load())
      writer.add(wire::UnfinishedCall{slot.start.load().count(), slot.thread, sink.writer.text(call->name), 0},
                 slot.stack);
  }
}

}  // namespace gpudiag::tracer
