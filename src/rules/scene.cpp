#include "gpudiag/rules/scene.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "gpudiag/support/format.hpp"

namespace gpudiag {

const Operation* Scene::operation(Index step) const {
  const Index task = program.steps[step].task;
  return task == none || program.tasks[task].operation == none
             ? nullptr
             : &timeline.operations[program.tasks[task].operation];
}

Steps Scene::steps_where(const std::function<bool(Index)>& wanted) const {
  Steps steps;
  for (Index step = 0; step < rows(program.steps); ++step) {
    if (wanted(step)) steps.push_back(step);
  }
  return steps;
}

std::size_t Scene::whole(std::size_t count) const {
  return static_cast<std::size_t>(std::llround(static_cast<double>(count) * scale));
}

std::string Scene::calls_text(const Steps& steps) const {
  std::map<StringId, std::size_t> counts;
  for (const Index step : steps) ++counts[call(step).name];
  const auto most = std::max_element(counts.begin(), counts.end(),
                                     [](const auto& a, const auto& b) { return a.second < b.second; });
  const auto& name = timeline.strings[most->first];
  if (counts.size() == 1) return counted(whole(steps.size()), name + " call");
  return format("{} ({} and others)", counted(whole(steps.size()), "call"), name);
}

Time Scene::time_in(const Steps& steps) const {
  Time total{};
  for (const Index step : steps) total += call(step).length();
  return whole(total);
}

std::vector<Site> Scene::sites_of(const Steps& steps, const std::function<Time(Index)>& weight) const {
  constexpr std::size_t most_sites = 3;
  constexpr double least_share = 0.1;
  std::map<Index, Time> weights;
  // A stack that was really taken here is surer than one carried over from a like call elsewhere.
  const auto sampled = [&](Index step) { return call(step).site != none && call(step).site_cost_ns > 0; };
  const bool any_sampled = std::any_of(steps.begin(), steps.end(), sampled);
  for (const Index step : steps) {
    if (any_sampled ? sampled(step) : call(step).site != none)
      weights[call(step).site] += 1ns + (weight ? weight(step) : call(step).length());
  }
  std::vector<std::pair<Index, Time>> ranked(weights.begin(), weights.end());
  std::stable_sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  std::vector<Site> sites;
  for (const auto& [site, time] : ranked) {
    if (sites.size() < most_sites && fraction(time, ranked[0].second) >= least_share)
      sites.push_back(timeline.sites[site]);
  }
  return sites;
}

std::string Scene::overlap_headline() const {
  const auto& use = loop.uses[0];
  const auto gpu = device_label(timeline.devices[use.device]);
  if (use.computing < use.busy / 2 || (use.streams < 2 && use.busy > 0.9)) {
    return format("{} ran kernels for {} of {}.", gpu, percent_text(use.computing), phase_label(loop.phase));
  }
  if (use.streams < 2 || use.busy < 0.5)
    return format("{} was idle for {} of {}.", gpu, percent_text(1 - use.busy), phase_label(loop.phase));
  if (use.concurrency < 1.1) return format("{} on {} ran one at a time.", counted(use.streams, "stream"), gpu);
  return format("{} on {} ran only {:.1f} at a time.", counted(use.streams, "stream"), gpu, use.concurrency);
}

Time Scene::long_gap() const {
  // A call's own cost shows how fast this host is. A framework takes several times that to dispatch an operator.
  constexpr int calls = 25;
  const bool framework = !program.steps.empty() && pytorch(0);
  return std::clamp<Time>(calls * program.enqueue_cost, framework ? 400us : 100us, 1ms);
}

std::vector<Steps> Scene::runs(std::size_t fewest, const std::function<bool(Index)>& wanted,
                               const std::function<bool(Index)>& neutral) const {
  struct Open {
    Steps steps;
    std::size_t wanted = 0;
    std::size_t up_to_last_wanted = 0;
  };
  std::vector<Steps> found;
  const auto close = [&](Open& run) {
    run.steps.resize(run.up_to_last_wanted);
    if (run.wanted >= fewest) found.push_back(std::move(run.steps));
    run = {};
  };
  const Time longest = long_gap();
  std::map<Index, Open> chains;
  for (Index step = 0; step < rows(program.steps); ++step) {
    auto& run = chains[program.steps[step].chain];
    const bool is_wanted = wanted(step);
    if (program.steps[step].gap > longest || program.steps[step].cost > longest || !(is_wanted || neutral(step)))
      close(run);
    if (is_wanted || !run.steps.empty()) run.steps.push_back(step);
    if (!is_wanted) continue;
    ++run.wanted;
    run.up_to_last_wanted = run.steps.size();
  }
  for (auto& [chain, run] : chains) close(run);
  return found;
}

}  // namespace gpudiag
