#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gpudiag/replay/edits.hpp"
#include "gpudiag/replay/simulate.hpp"
#include "gpudiag/rules/analysis.hpp"

namespace gpudiag {

/// One phase, as a rule that proposes an edit sees it.
struct Scene {
  const Analysis& analysis;
  const Timeline& timeline;
  const Loop& loop;
  const Program& program;
  double scale = 1;  ///< Of a long loop only some steps are in the program. This is the whole over that part.

  const Call& call(Index step) const { return timeline.calls[program.steps[step].call]; }
  /// Null if the step enqueued no work.
  const Operation* operation(Index step) const;
  bool pytorch(Index step) const { return timeline.processes[timeline.process_of(call(step))].pytorch; }
  Steps steps_where(const std::function<bool(Index)>& wanted) const;

  /// A count or time in the program, for the whole phase.
  std::size_t whole(std::size_t count) const;
  Time whole(Time time) const { return scaled(time, scale); }
  /// "200 cudaEventRecord calls", naming the most frequent.
  std::string calls_text(const Steps& steps) const;
  Time time_in(const Steps& steps) const;
  /// Where these calls were made: the places with the most weight first, by default that of time spent.
  std::vector<Site> sites_of(const Steps& steps, const std::function<Time(Index)>& weight = {}) const;
  /// "4 streams on GPU 0 ran one at a time.", or the like.
  std::string overlap_headline() const;

  /// The step of the loop in which this call was made.
  Span step_around(Index step) const;
  /// That step in two replays; none if it is too large to draw.
  std::vector<Picture> before_and_after(Index step, const Outcome& before, const Program& edited,
                                        const Outcome& after) const;

  /// Host time between two calls above which it is work of its own, not the overhead of making a call.
  Time long_gap() const;
  /// Runs of at least `fewest` wanted steps in a chain, with nothing between them but short gaps and `neutral`
  /// steps.
  std::vector<Steps> runs(std::size_t fewest, const std::function<bool(Index)>& wanted,
                          const std::function<bool(Index)>& neutral) const;
};

/// A rule whose saving comes from a replay.
struct ReplayRule {
  enum Trait : unsigned {
    by_site = 1,  ///< Each call site can be fixed alone, so only those that matter are reported.
    once = 2,     ///< It is a fault even in a program without a loop.
  };

  const char* id;
  unsigned traits;
  Steps (*select)(const Scene&);
  void (*edit)(const Scene&, const Steps&, Program&);
  Finding (*describe)(const Scene&, const Steps&);
  /// Where this other rule also warns, the idle time that both edits would remove counts as that rule's.
  std::string_view yields_to{};
};

/// Replays a loop unchanged and with each rule's edit, alone and together, and gives the findings that matter.
/// Sets the loop's replay error.
std::vector<Finding> judge(const Analysis& analysis, Loop& loop, const std::vector<ReplayRule>& rules);

/// Past this error of the unchanged replay, no savings are given.
inline constexpr double trusted_replay_error = 0.05;

}  // namespace gpudiag
