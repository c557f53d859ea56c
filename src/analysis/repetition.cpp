#include "gpudiag/analysis/repetition.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "gpudiag/analysis/thresholds.hpp"
#include "gpudiag/support/pages.hpp"
#include "gpudiag/support/parallel.hpp"
#include "gpudiag/support/statistics.hpp"

namespace gpudiag {
namespace {

/// Bounds the search in a program with very many different loops.
constexpr std::size_t most_loops = 16;
/// Steps differ a little: one may log, or skip a branch.
constexpr double step_slack = 0.1;

using Places = std::vector<std::uint32_t>;
/// The tokens that no loop has taken yet, as pairs of a first and an end.
using Remainder = std::vector<std::pair<std::size_t, std::size_t>>;

/// Where one token occurs, in order.
struct Occurrences {
  const std::uint32_t* places = nullptr;
  std::size_t count = 0;

  std::size_t size() const { return count; }
  std::uint32_t operator[](std::size_t i) const { return places[i]; }
};

/// The loop that one token's occurrences suggest.
struct Candidate {
  std::vector<Places> runs;  ///< Where the token marks a step.
  std::size_t period = 0;
  std::size_t covered = 0;  ///< Tokens in steps of about that period.
};

/// What it takes to choose among candidates, whose runs together would take as much memory as the tokens.
struct Sketch {
  std::size_t value = 0, period = 0, covered = 0, first_place = 0;
  Places middle;  ///< The bounds of a few steps: of several, since one may be the one that logs.
};

bool about(std::size_t length, std::size_t period) {
  return std::abs(ratio(length, period) - 1) <= step_slack * 1.001;
}

Remainder::const_iterator segment_of(const Remainder& remainder, std::size_t place) {
  return std::partition_point(remainder.begin(), remainder.end(),
                              [&](const auto& segment) { return segment.second <= place; });
}

/// The distance between occurrences that accounts for the most tokens. A lone long distance is not a period.
std::size_t usual_distance(Occurrences places, const Remainder& remainder) {
  std::unordered_map<std::size_t, std::size_t> counts;
  for (std::size_t i = 1; i < places.size(); ++i) {
    if (remainder.size() == 1 || segment_of(remainder, places[i - 1])->second > places[i])
      ++counts[places[i] - places[i - 1]];
  }
  std::vector<std::pair<std::size_t, std::size_t>> distances(counts.begin(), counts.end());
  std::sort(distances.begin(), distances.end());
  std::size_t best = 0, best_sum = 0;
  for (std::size_t low = 0, high = 0, sum = 0, count = 0; high < distances.size(); ++high) {
    sum += distances[high].first * distances[high].second;
    for (count += distances[high].second; !about(distances[high].first, distances[low].first); ++low) {
      sum -= distances[low].first * distances[low].second;
      count -= distances[low].second;
    }
    if (count + 1 < fewest_repeats || sum <= best_sum) continue;
    best_sum = sum;
    auto middle = low;
    for (auto passed = distances[low].second; 2 * passed < count; passed += distances[middle].second) ++middle;
    best = distances[middle].first;
  }
  return best;
}

Candidate candidate_of(Occurrences places, const Remainder& remainder) {
  constexpr std::size_t longest_detour = 4;  // In periods. Anything longer is other work, between two runs.
  Candidate loop{{}, usual_distance(places, remainder), 0};
  Places run;
  run.reserve(places.size());
  std::size_t regular_anchors = 0, covered = 0;
  const auto close_run = [&] {
    run.resize(std::exchange(regular_anchors, 0));
    if (run.size() >= fewest_repeats) {
      loop.covered += covered + loop.period;
      loop.runs.push_back(std::move(run));
    }
    run.clear();
    covered = 0;
  };
  for (std::size_t i = 1; i < places.size() && loop.period > 0; ++i) {
    const std::size_t distance = places[i] - places[i - 1];
    if (distance > longest_detour * loop.period ||
        (remainder.size() > 1 && segment_of(remainder, places[i - 1])->second <= places[i])) {
      close_run();
      continue;
    }
    const bool regular = about(distance, loop.period);
    if (regular && run.empty()) run.push_back(places[i - 1]);
    // A token that comes several times in a step marks it once.
    if (!run.empty() && (regular || places[i] - run.back() > loop.period)) run.push_back(places[i]);
    if (regular) {
      covered += distance;
      regular_anchors = run.size();
    }
  }
  close_run();
  return loop;
}

Sketch sketch_of(const Candidate& loop, std::size_t value) {
  if (loop.runs.empty()) return {};
  const auto& run = loop.runs[loop.runs.size() / 2];
  const auto first = run.size() / 2 - 1;
  return {value,
          loop.period,
          loop.covered,
          loop.runs[0][0],
          {run.data() + first, run.data() + std::min(run.size(), first + fewest_repeats + 1)}};
}

/// The strongest mark in a usual step; plain if the step is too small to be more than a detail of another.
Token::Mark mark_of(const Sketch& loop, const std::vector<Token>& tokens) {
  constexpr std::size_t fewest_kinds = 8;
  std::vector<int> marks;
  for (std::size_t step = 0; step + 1 < loop.middle.size(); ++step) {
    std::set<std::uint64_t> kinds;
    auto mark = Token::plain;
    for (auto at = loop.middle[step]; at < loop.middle[step + 1]; ++at) {
      mark = std::max<Token::Mark>(mark, tokens[at].mark);
      if (kinds.size() < fewest_kinds) kinds.insert(std::uint64_t{tokens[at].value});
    }
    marks.push_back(kinds.size() >= fewest_kinds ? mark : Token::plain);
  }
  return static_cast<Token::Mark>(quantile(marks, low_median));
}

/// Epochs, and rounds between two lines of a log, repeat too. The program's own step is the loop inside them.
const Sketch* step_within(const Sketch& outer, const std::vector<Sketch>& all, const std::vector<Token>& tokens) {
  // A model's layers leave out more of a step than this, and a layer is smaller.
  constexpr double nearly_all = 0.995;
  constexpr std::size_t largest_layer = 150;
  const auto outer_mark = mark_of(outer, tokens);
  const Sketch* best = nullptr;
  for (const auto& inner : all) {
    if (2 * inner.covered < outer.covered || inner.period * fewest_repeats > outer.period + outer.period / 10)
      continue;
    if (best != nullptr &&
        (about(inner.period, best->period) ? inner.covered <= best->covered : inner.period < best->period))
      continue;
    const auto mark = mark_of(inner, tokens);
    const bool is_all_of_it = ratio(inner.covered, outer.covered) >= nearly_all && inner.period > largest_layer;
    if (mark == Token::optimises || (outer_mark != Token::optimises && (mark != Token::plain || is_all_of_it)))
      best = &inner;
  }
  return best;
}

/// Where in the remainder each value is. It is one table, so that its memory goes back to the system afterwards.
class PlacesByValue {
 public:
  PlacesByValue(const std::vector<Token>& tokens, const Remainder& remainder) {
    const auto for_each_place = [&](const auto& visit) {
      for (const auto& [first, end] : remainder) {
        for (auto i = first; i < end; ++i) visit(std::size_t{tokens[i].value}, static_cast<std::uint32_t>(i));
      }
    };
    for_each_place([&](std::size_t value, std::uint32_t /*place*/) {
      if (value + 1 >= firsts_.size()) firsts_.resize(value + 2);
      ++firsts_[value + 1];
    });
    std::partial_sum(firsts_.begin(), firsts_.end(), firsts_.begin());
    places_ = large_table<std::uint32_t>(firsts_.back(), 0);
    auto next = firsts_;
    for_each_place([&](std::size_t value, std::uint32_t place) { places_[next[value]++] = place; });
  }

  std::size_t values() const { return firsts_.size() - 1; }
  std::size_t size() const { return places_.size(); }
  Occurrences of(std::size_t value) const {
    return {places_.data() + firsts_[value], firsts_[value + 1] - firsts_[value]};
  }

 private:
  std::vector<std::size_t> firsts_{0};
  Places places_;
};

std::optional<Candidate> best_candidate(const std::vector<Token>& tokens, const Remainder& remainder) {
  const PlacesByValue places(tokens, remainder);
  std::vector<Sketch> candidates(places.values());
  in_slices(places.values(), places.size(), [&](std::size_t first, std::size_t end) {
    for (auto value = first; value < end; ++value) {
      if (const auto own = places.of(value); own.size() >= fewest_repeats)
        candidates[value] = sketch_of(candidate_of(own, remainder), value);
    }
  });
  candidates.erase(
      std::remove_if(candidates.begin(), candidates.end(), [](const Sketch& loop) { return loop.covered == 0; }),
      candidates.end());
  std::size_t most_covered = 0;
  for (const auto& loop : candidates) most_covered = std::max(most_covered, loop.covered);
  if (candidates.empty()) return std::nullopt;
  std::sort(candidates.begin(), candidates.end(),
            [](const auto& a, const auto& b) { return a.first_place < b.first_place; });
  // A model's layers repeat too. Of the loops that explain about as much, the one with the longest step is
  // outermost.
  const auto rank = [&](const Sketch& loop) {
    return std::tuple(ratio(loop.covered, most_covered) >= 1 - step_slack, loop.period, loop.covered);
  };
  const auto* best = &*std::max_element(candidates.begin(), candidates.end(),
                                        [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  while (const auto* inner = step_within(*best, candidates, tokens)) best = inner;
  return candidate_of(places.of(best->value), remainder);
}

/// Set-up can resemble a step, so a run's end, not its start, tells where in the pattern a step ends.
std::vector<std::size_t> steps_of(const Places& run, std::size_t period, const std::vector<Token>& tokens,
                                  std::size_t first, std::size_t end) {
  const std::size_t last = run.back();
  const std::size_t last_period = last - run[run.size() - 2];
  std::size_t tail = 1;
  while (tail < std::min(last_period, period) && last + tail < end &&
         tokens[last + tail].value == tokens[last + tail - last_period].value)
    ++tail;
  const auto first_end = run[0] + tail;
  std::vector<std::size_t> bounds{
      std::min<std::size_t>(run[0], first_end >= first + period ? first_end - period : first)};
  for (const auto anchor : run) bounds.push_back(anchor + tail);
  return bounds;
}

}  // namespace

std::vector<Repetition> find_repetitions(const std::vector<Token>& tokens) {
  std::vector<Repetition> loops;
  Remainder remainder{{0, tokens.size()}};
  while (loops.size() < most_loops) {
    const auto best = best_candidate(tokens, remainder);
    if (!best) break;
    auto& loop = loops.emplace_back();
    for (const auto& run : best->runs) {
      const auto segment = remainder.begin() + (segment_of(remainder, run[0]) - remainder.cbegin());
      const auto [first, end] = *segment;
      const auto& bounds = loop.runs.emplace_back(steps_of(run, best->period, tokens, first, end));
      *segment = {bounds.back(), end};
      remainder.insert(segment, {first, bounds.front()});
    }
  }
  return loops;
}

}  // namespace gpudiag
