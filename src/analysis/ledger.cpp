// Cuts the window into phases.
#include <algorithm>

#include "accounting.hpp"
#include "gpudiag/analysis/labels.hpp"
#include "gpudiag/analysis/thresholds.hpp"
#include "gpudiag/support/statistics.hpp"
#include "start_up_spans.hpp"

namespace gpudiag {
namespace {

std::optional<Span> window_of(const Analysis& analysis) {
  const auto& timeline = analysis.timeline;
  if (!analysis.evidence.capture.has_trace) return std::nullopt;
  if (analysis.evidence.window) return analysis.evidence.window;
  Span all{Time::max(), Time::min()};
  const auto widen = [&](Span span) { all = {std::min(all.start, span.start), std::max(all.end, span.end)}; };
  if (timeline.started && timeline.ended && !analysis.evidence.capture.windowed)
    widen({*timeline.started, *timeline.ended});
  if (analysis.sees_the_start()) widen({*timeline.started, *timeline.started});
  if (!timeline.calls.empty()) widen({timeline.calls.front().start, timeline.calls.back().end});
  for (const auto& operation : timeline.operations) widen(operation);
  return all.end > all.start ? std::optional(all) : std::nullopt;
}

/// The steps of a run that took far longer than its usual one, in order.
std::vector<Span> slow_steps_of(const Loop& loop, const Phase& run) {
  constexpr int times_as_long = 2;
  constexpr Time jitter = 1ms;
  std::vector<Span> slow;
  Time reached = run.span.start;
  for (const Time length : step_lengths(run)) {
    const bool first = reached == run.span.start;
    reached += length;
    if (!first && length > times_as_long * loop.median_step + jitter) slow.push_back({reached - length, reached});
  }
  return slow;
}

std::string main_kernel_of(const Loop& loop, const Analysis& analysis) {
  constexpr std::size_t most_steps = 4;
  const auto first = (loop.phase.steps() - std::min(most_steps, loop.phase.steps())) / 2;
  std::map<std::string_view, Time> times;
  for_each_operation(
      loop.phase, first, std::min(loop.phase.steps(), first + most_steps), analysis.timeline, analysis.workloads,
      [&](const Operation& operation) { times[analysis.timeline.kernel_name(operation)] += operation.length(); });
  const auto most = std::max_element(times.begin(), times.end(),
                                     [](const auto& a, const auto& b) { return a.second < b.second; });
  return most != times.end() ? short_kernel_name(most->first) : "";
}

void measure_a_step(const Phase& loop, const Analysis& analysis, LedgerPhase& entry) {
  constexpr std::size_t most_steps = 200;
  const auto stride = loop.steps() / most_steps + 1;
  const auto& timeline = analysis.timeline;
  double steps = 0;
  for (std::size_t step = 0; step < loop.steps(); step += stride, ++steps) {
    for_each_operation(loop, step, step + 1, timeline, analysis.workloads, [&](const Operation& operation) {
      entry.step_kernels += is_compute(operation.work) ? 1 : 0;
      if (operation.kernel == none) return;
      const auto& kernel = timeline.kernels[operation.kernel];
      entry.step_threads += static_cast<double>(kernel.blocks) * kernel.threads;
    });
  }
  entry.step_kernels /= steps;
  entry.step_threads /= steps;
}

class LedgerKeeper {
 public:
  LedgerKeeper(Analysis& analysis, Span window) : analysis_(analysis), window_(window), reached_(window.start) {
    // So that the accounts can point into it.
    analysis.ledger.reserve(analysis.loops.size() + 3);
  }

  void keep() {
    using Kind = LedgerPhase::Kind;
    std::vector<std::tuple<Span, Loop*, const Phase*>> runs;
    // Other workloads run beside the main one, on other GPUs, and their time counts in its phases.
    for (auto& loop : analysis_.loops) {
      for (std::size_t i = 0; i < loop.runs.size() && loop.phase.workload == analysis_.loops[0].phase.workload; ++i)
        runs.emplace_back(loop.tiles[i], &loop, &loop.runs[i]);
    }
    std::sort(runs.begin(), runs.end(),
              [](const auto& a, const auto& b) { return std::get<0>(a).start < std::get<0>(b).start; });
    for (const auto& [tile, loop, run] : runs) {
      if (loop_entries_.empty())
        open_until(tile.start,
                   analysis_.sees_the_start() ? entry("start-up", Kind::start_up) : entry("before", Kind::other));
      if (tile.start > reached_) open_until(tile.start, entry("between", Kind::other));
      const auto [known, added] = loop_entries_.try_emplace(loop);
      if (added) known->second = entry_for(*loop);
      for (const auto step : run->steady ? slow_steps_of(*loop, *run) : std::vector<Span>()) {
        if (step.start < reached_ || step.end > std::min(tile.end, window_.end)) continue;
        open_until(step.start, known->second);
        open_until(step.end, known->second);
        slow_.emplace_back(accounts_.size() - 1, loop);
      }
      open_until(tile.end, known->second);
    }
    open_until(window_.end, entry(runs.empty()                 ? "all"
                                  : analysis_.evidence.command ? "exit"
                                                               : "after",
                                  Kind::other));

    settle_accounts(analysis_, accounts_);
    auto& ledger = analysis_.ledger;
    for (std::size_t i = 0; i < accounts_.size(); ++i) ledger[owners_[i]].parts.add(accounts_[i].parts);
    name_what_was_prepared();
    for (const auto& [account, loop] : slow_)
      loop->slow_steps.push_back({accounts_[account].span, accounts_[account].parts});
    for (const auto& [loop, index] : loop_entries_) loop->parts = ledger[index].parts;
    ledger.erase(std::remove_if(ledger.begin(), ledger.end(),
                                [](const LedgerPhase& phase) { return phase.length() == 0ns; }),
                 ledger.end());
  }

 private:
  /// What no record of CUDA's or trial of a kernel accounts for, a compiler's stack was seen in.
  void name_what_was_prepared() {
    auto& ledger = analysis_.ledger;
    Claims claims;
    claim_set_up(analysis_.timeline, claims);
    for (const auto span : analysis_.tuning.spans) claims.push_back({span, StartPart::autotuning, ""});
    std::vector<std::map<Preparing, std::vector<Span>>> spans(ledger.size());
    for (const auto& claim : claims) {
      const auto what = claim.part == StartPart::context          ? Preparing::context
                        : claim.part == StartPart::module_loading ? Preparing::loading
                        : claim.part == StartPart::autotuning     ? Preparing::tuning
                                                                  : Preparing::compiling;
      auto account = std::partition_point(accounts_.begin(), accounts_.end(),
                                          [&](const Account& one) { return one.span.end <= claim.start; });
      for (; account != accounts_.end() && account->span.start < claim.end && claim.part != StartPart::tracer;
           ++account)
        spans[owners_[static_cast<std::size_t>(account - accounts_.begin())]][what].push_back(
            {std::max(claim.start, account->span.start), std::min(claim.end, account->span.end)});
    }
    constexpr double most = 0.7;
    for (std::size_t i = 0; i < ledger.size(); ++i) {
      const Time all = ledger[i].parts[Part::compiling];
      Time compiling = all;
      for (const auto what : {Preparing::context, Preparing::loading, Preparing::tuning}) {
        const Time time = covered(spans[i][what]);
        compiling -= time;
        if (fraction(time, all) >= most) ledger[i].preparing = what;
      }
      // A module's load can hold its compiling.
      if (fraction(std::max(compiling, covered(spans[i][Preparing::compiling])), all) >= most &&
          analysis_.evidence.capture.own_tracer)
        ledger[i].preparing = Preparing::compiling;
    }
  }

  std::size_t entry(const std::string& name, LedgerPhase::Kind kind) {
    auto& ledger = analysis_.ledger;
    const auto same =
        std::find_if(ledger.begin(), ledger.end(), [&](const LedgerPhase& phase) { return phase.name == name; });
    if (same != ledger.end()) return ++same->runs, static_cast<std::size_t>(same - ledger.begin());
    auto& phase = ledger.emplace_back();
    phase.name = name;
    phase.kind = kind;
    phase.start = reached_ - window_.start;
    return ledger.size() - 1;
  }

  std::size_t entry_for(Loop& loop) {
    if (!loop.phase.steady) return entry(std::string(run_phase), LedgerPhase::Kind::other);
    const auto number = loop.number = loop_entries_.size();
    const auto index = entry(number == 1 ? "loop" : "loop " + std::to_string(number), LedgerPhase::Kind::loop);
    auto& phase = analysis_.ledger[index];
    phase.steps = loop.steps();
    phase.runs = loop.runs.size();
    phase.main_kernel = main_kernel_of(loop, analysis_);
    measure_a_step(loop.phase, analysis_, phase);
    return index;
  }

  void open_until(Time end, std::size_t owner) {
    end = std::min(end, window_.end);
    if (end <= reached_) return;
    accounts_.push_back({{std::exchange(reached_, end), end}, {}, &analysis_.ledger[owner].moments});
    owners_.push_back(owner);
  }

  Analysis& analysis_;
  Span window_;
  Time reached_;
  std::vector<Account> accounts_;
  std::vector<std::size_t> owners_;
  std::map<Loop*, std::size_t> loop_entries_;
  std::vector<std::pair<std::size_t, Loop*>> slow_;
};

}  // namespace

void keep_ledger(Analysis& analysis) {
  if (const auto window = window_of(analysis)) LedgerKeeper(analysis, *window).keep();
}

}  // namespace gpudiag
