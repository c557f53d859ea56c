#include "array_comparison.hpp"

#include <algorithm>
#include <cmath>

#include "gpudiag/support/format.hpp"
#include "gpudiag/support/text.hpp"
#include "limits.hpp"

namespace gpudiag {
namespace {

bool can_be_aligned(const ArraySketch& ours, const ArraySketch& theirs) {
  return ours.strides == theirs.strides || (ours.order && theirs.order);
}

/// None if they do not hold arrays of the same sizes.
std::optional<double> distance_between(const Arrays& before, const Arrays& after, const Leeway& leeway,
                                       bool trains) {
  if (before.by_name.size() != after.by_name.size()) return std::nullopt;
  double largest = 0, squares_before = 0, squares_after = 0, squares_apart = 0;
  for (const auto& [name, ours] : before.by_name) {
    if (holds_times(name)) continue;
    const auto found = after.by_name.find(name);
    if (found == after.by_name.end() || found->second.count != ours.count || found->second.shape != ours.shape)
      return std::nullopt;
    const auto& theirs = found->second;
    if (theirs.not_finite > ours.not_finite) return INFINITY;
    const bool is_aligned = can_be_aligned(ours, theirs);
    const bool may_differ = leeway.rounds || leeway.other_random;
    // One row that was never filled hardly moves the length of a large array.
    constexpr std::uint64_t shortest_row = 16;
    const bool has_a_hole =
        ours.strides == theirs.strides && theirs.most_zeros >= 2 * ours.most_zeros + shortest_row;
    if (has_a_hole && !may_differ && !trains) largest = 1;
    if (ours.whole) {
      // A checkpoint's integers are the state of its generators, and its counts.
      const double share = !is_aligned || (may_differ && trains) ? 0 : ours.distance_to(theirs);
      largest = std::max(largest, share > 0 && !may_differ ? 1 : share);
    } else if (trains || !is_aligned) {
      // An unknown order, other random numbers, or an optimizer's state after other rounding, leave only their
      // lengths to compare.
      const double lengths_apart = std::sqrt(ours.squares) - std::sqrt(theirs.squares);
      const bool by_length = !is_aligned || leeway.other_random || (before.plain && may_differ);
      squares_apart += by_length ? lengths_apart * lengths_apart : ours.squares_apart(theirs);
      squares_before += ours.squares;
      squares_after += theirs.squares;
    } else if (!leeway.other_random) {
      largest = std::max(largest, ours.distance_to(theirs));
    }
  }
  return std::max(largest,
                  squares_apart == 0 ? 0 : std::sqrt(squares_apart / std::max(squares_before, squares_after)));
}

bool can_be_aligned(const Arrays& before, const Arrays& after) {
  return std::all_of(before.by_name.begin(), before.by_name.end(), [&](const auto& ours) {
    const auto theirs = after.by_name.find(ours.first);
    return theirs == after.by_name.end() || can_be_aligned(ours.second, theirs->second);
  });
}

}  // namespace

bool names_times(std::string_view name) {
  const auto lower = lower_case(name);
  const auto last = std::string_view(lower).substr(lower.find_last_of("_-. ") + 1);
  const auto signs = words("time times timings latency latencies elapsed seconds ms");
  return std::find(signs.begin(), signs.end(), last) != signs.end();
}

bool holds_times(std::string_view file) {
  return ends_with(file, ".npy") && names_times(file.substr(0, file.rfind('.')));
}

Agreement compare_arrays(std::string_view name, const std::vector<const Arrays*>& unchanged, const Arrays& changed,
                         const Leeway& leeway, bool whole_runs, bool trains) {
  const auto& first = *unchanged[0];
  double scatter = 0;
  for (const auto* arrays : unchanged)
    scatter = std::max(scatter, distance_between(first, *arrays, leeway, trains).value_or(1));
  if (first.by_name.empty() && changed.by_name.empty()) return {};
  const auto apart = distance_between(first, changed, leeway, trains);
  if (apart && std::isinf(*apart)) return {Agreement::Kind::not_finite};
  if (scatter > most_scatter || leeway.other_text || (!apart && !whole_runs)) return {};
  if (!apart) return {Agreement::Kind::wrong, std::nullopt, format("{} holds other arrays", name)};
  if (*apart <= leeway.tolerance + scatters_allowed * scatter)
    return can_be_aligned(first, changed) ? Agreement{Agreement::Kind::close, apart} : Agreement{};
  return {Agreement::Kind::wrong, apart, format("{} differs by {:.2g}", name, *apart)};
}

}  // namespace gpudiag
