#include "gpudiag/analysis/steps/workload.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "gpudiag/analysis/thresholds.hpp"
#include "gpudiag/support/pages.hpp"
#include "gpudiag/support/parallel.hpp"

namespace gpudiag {
namespace {

/// Threads whose calls overlap for less than this share of their time are taking turns.
constexpr double turn_taking_overlap = 0.05;

class DisjointSets {
 public:
  explicit DisjointSets(std::size_t size) : parent_(size) { std::iota(parent_.begin(), parent_.end(), 0); }

  Index find(Index member) {
    while (parent_[member] != member) member = parent_[member] = parent_[parent_[member]];
    return member;
  }
  /// Joins `member` to the first one that used `owner`.
  void share(Index& owner, Index member) {
    if (owner == none) owner = member;
    parent_[find(member)] = find(owner);
  }

 private:
  std::vector<Index> parent_;
};

/// A program that starts a thread for each request has only as many chains as it has threads at one time.
void chain_short_lived_threads(const Timeline& timeline, std::vector<Index>& chain_of) {
  std::vector<Span> lives(timeline.threads.size(), {Time::max(), Time::min()});
  std::vector<std::size_t> members(lives.size());
  for (const auto& call : timeline.calls)
    lives[call.thread] = {std::min(lives[call.thread].start, call.start),
                          std::max(lives[call.thread].end, call.end)};
  for (const Index chain : chain_of) {
    if (chain != none) ++members[chain];
  }
  std::map<Index, std::vector<Index>> processes;
  for (Index thread = 0; thread < rows(lives); ++thread) {
    if (chain_of[thread] == thread && members[thread] == 1)
      processes[timeline.threads[thread].process].push_back(thread);
  }
  for (auto& [process, threads] : processes) {
    std::sort(threads.begin(), threads.end(), [&](Index a, Index b) { return lives[a].start < lives[b].start; });
    std::multimap<Time, Index> free_from;
    auto chained = chain_of;
    for (const Index thread : threads) {
      if (!free_from.empty() && free_from.begin()->first < lives[thread].start)
        chained[thread] = free_from.extract(free_from.begin()).mapped();
      free_from.emplace(lives[thread].end, chained[thread]);
    }
    if (threads.size() >= few_steps && !is_most(free_from.size(), threads.size())) chain_of = std::move(chained);
  }
}

}  // namespace

void Workloads::find_chains(const Timeline& timeline) {
  DisjointSets sharing(timeline.threads.size());
  std::vector<Index> stream_owner(timeline.streams.size(), none);
  std::vector<bool> enqueues(timeline.threads.size());
  for (const auto& operation : timeline.operations) {
    if (operation.call == none) continue;
    const auto& call = timeline.calls[operation.call];
    enqueues[call.thread] = true;
    sharing.share(stream_owner[call.stream], call.thread);
  }
  struct Use {
    Time total{}, overlapped{};
    std::size_t calls = 0, overlapping = 0;
  };
  std::vector<Use> uses(timeline.threads.size());
  std::vector<Time> reached(uses.size(), Time::min());
  for (const auto& call : timeline.calls) {
    Time& busy_until = reached[sharing.find(call.thread)];
    uses[call.thread].total += call.length();
    ++uses[call.thread].calls;
    if (call.start < busy_until) {
      uses[call.thread].overlapped += std::min(call.end, busy_until) - call.start;
      ++uses[call.thread].overlapping;
    }
    busy_until = std::max(busy_until, call.end);
  }
  std::vector<Use> groups(uses.size());
  for (Index thread = 0; thread < rows(uses); ++thread) {
    groups[sharing.find(thread)].total += uses[thread].total;
    groups[sharing.find(thread)].overlapped += uses[thread].overlapped;
  }
  std::vector<Index> chain_of_group(uses.size(), none);
  chain_of_thread_.assign(uses.size(), none);
  for (Index thread = 0; thread < rows(uses); ++thread) {
    const Index group = sharing.find(thread);
    // A thread with short calls can run beside another all the time, and yet overlap little of that one's.
    const bool takes_turns = fraction(groups[group].overlapped, groups[group].total) < turn_taking_overlap &&
                             !is_most(uses[thread].overlapping, uses[thread].calls);
    if (enqueues[thread] && takes_turns && chain_of_group[group] == none) chain_of_group[group] = thread;
    if (enqueues[thread]) chain_of_thread_[thread] = takes_turns ? chain_of_group[group] : thread;
  }
  chain_short_lived_threads(timeline, chain_of_thread_);
}

Workloads::Workloads(const Timeline& timeline, std::optional<Span> window) {
  auto chains = beside(timeline.calls.size(), [&] { find_chains(timeline); });
  first_operation_ = large_table(timeline.calls.size(), none);
  DisjointSets sharing(timeline.processes.size());
  std::vector<Index> device_owner(timeline.devices.size(), none);
  for (Index i = rows(timeline.operations); i-- > 0;) {
    const auto& operation = timeline.operations[i];
    if (const Index next = operation.call != none ? std::exchange(first_operation_[operation.call], i) : none;
        next != none) {
      if (next_operation_.empty()) next_operation_ = large_table(timeline.operations.size(), none);
      next_operation_[i] = next;
      ++further_operations_[operation.call];
    }
    sharing.share(device_owner[timeline.device_of(operation.stream)], timeline.process_of(operation));
  }

  std::set<Index> owners;
  for (const Index owner : device_owner) {
    if (owner != none) owners.insert(sharing.find(owner));
  }
  const auto groups = owners.size();
  std::vector<Index> workload_of(timeline.processes.size(), none);
  for (const auto& operation : timeline.operations) {
    if (workloads_.size() == groups) break;
    Index& workload = workload_of[sharing.find(timeline.process_of(operation))];
    if (workload != none) continue;
    workload = rows(workloads_);
    workloads_.emplace_back();
  }
  for (Index process = 0; process < rows(workload_of); ++process)
    workload_of[process] = workload_of[sharing.find(process)];
  if (groups == 1) {
    reserve_large(workloads_[0].operations, timeline.operations.size());
    reserve_large(workloads_[0].calls, timeline.calls.size());
  }
  auto operations = beside(timeline.operations.size(), [&] {
    for (Index i = 0; i < rows(timeline.operations); ++i)
      workloads_[groups == 1 ? 0 : workload_of[timeline.process_of(timeline.operations[i])]].operations.push_back(
          i);
  });
  chains.get();
  for (Index device = 0; device < rows(device_owner); ++device) {
    if (device_owner[device] != none) workloads_[workload_of[device_owner[device]]].devices.push_back(device);
  }
  for (Index i = 0; i < rows(timeline.calls); ++i) {
    const auto& call = timeline.calls[i];
    if (chain_of(call) == none || (window && !window->contains(call.start))) continue;
    workloads_[workload_of[timeline.process_of(call)]].calls.push_back(i);
  }
  operations.get();
  for (Index i = 0; i < rows(timeline.slices); ++i) {
    const auto& range = timeline.slices[i];
    if (range.thread == none) continue;
    const Index workload = workload_of[timeline.threads[range.thread].process];
    if (workload != none && (!window || (window->contains(range.start) && window->contains(range.end))))
      workloads_[workload].slices.push_back(i);
  }
}

}  // namespace gpudiag
