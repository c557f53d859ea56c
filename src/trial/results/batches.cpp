#include <algorithm>
#include <cmath>

#include "gpudiag/support/format.hpp"
#include "gpudiag/support/statistics.hpp"
#include "sampled.hpp"

namespace gpudiag {
namespace {

using Epochs = std::vector<HookResults::Epoch>;

/// A difference of this many standard errors is no chance, even among a hundred epochs.
constexpr double errors_of_chance = 5;

std::vector<double> signatures_of(const Epochs& epochs) {
  std::vector<double> all;
  for (const auto& epoch : epochs) all.insert(all.end(), epoch.signatures.begin(), epoch.signatures.end());
  return all;
}

std::size_t distinct_among(std::vector<double> signatures) {
  std::sort(signatures.begin(), signatures.end());
  return static_cast<std::size_t>(std::unique(signatures.begin(), signatures.end()) - signatures.begin());
}

/// Whether two epochs' samples can be draws from one source.
bool have_one_source(const std::vector<double>& a, const std::vector<double>& b) {
  constexpr std::size_t fewest = 16;
  if (std::min(a.size(), b.size()) < fewest) return true;
  const auto variance_of_the_mean = [](const std::vector<double>& values) {
    const double middle = mean(values);
    double squares = 0;
    for (const double value : values) squares += (value - middle) * (value - middle);
    return squares / static_cast<double>(values.size() * (values.size() - 1));
  };
  constexpr double rounding = 1e-6;
  const double error = std::sqrt(variance_of_the_mean(a) + variance_of_the_mean(b));
  return std::abs(mean(a) - mean(b)) <= errors_of_chance * error + rounding * std::abs(mean(a));
}

/// What is wrong with them; empty if nothing.
std::string fault_in(const Epochs& before, const Epochs& after, bool whole_runs) {
  auto ours = signatures_of(before), theirs = signatures_of(after);
  if (whole_runs && ours.size() != theirs.size())
    return format("the model saw {} samples for {}", count_text(theirs.size()), count_text(ours.size()));
  const auto both = std::min(ours.size(), theirs.size());
  ours.resize(both);
  theirs.resize(both);
  const auto distinct = distinct_among(ours), left = distinct_among(theirs);
  // Draws that may repeat do so by chance.
  const double by_chance =
      errors_of_chance * std::sqrt(static_cast<double>(std::min(distinct, both - distinct)) / 4);
  constexpr double share_that_may_coincide = 0.01;
  if (static_cast<double>(left) < static_cast<double>(distinct) * (1 - share_that_may_coincide) - by_chance)
    return format("the model saw {} distinct samples for {}", count_text(left), count_text(distinct));
  for (std::size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    // Of an epoch that was cut short, two runs may have seen different parts.
    const auto count = static_cast<std::ptrdiff_t>(std::min(before[i].means.size(), after[i].means.size()));
    if (!have_one_source({before[i].means.begin(), before[i].means.begin() + count},
                         {after[i].means.begin(), after[i].means.begin() + count}))
      return format("the samples of epoch {} are of another kind", i + 1);
  }
  return "";
}

}  // namespace

Agreement compare_batches(const std::vector<const HookResults*>& unchanged, const HookResults& changed,
                          bool whole_runs) {
  Agreement result;
  for (const auto& [dataset, before] : unchanged[0]->epochs) {
    const auto fault_of = [&, &name = dataset, &epochs = before](const HookResults* run) {
      const auto found = run->epochs.find(name);
      return fault_in(epochs, found != run->epochs.end() ? found->second : Epochs(), whole_runs);
    };
    if (!std::all_of(unchanged.begin(), unchanged.end(), [&](const auto* run) { return fault_of(run).empty(); }))
      return {Agreement::Kind::not_checked, std::nullopt, "unchanged runs differ too"};
    if (auto fault = fault_of(&changed); !fault.empty()) return {Agreement::Kind::wrong, std::nullopt, fault};
    if (changed.epochs.count(dataset) != 0) result.kind = Agreement::Kind::close;
  }
  return result;
}

}  // namespace gpudiag
