#include "sampled.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gpudiag/support/format.hpp"
#include "gpudiag/support/statistics.hpp"
#include "limits.hpp"

namespace gpudiag {
namespace {

using Sample = HookResults::Sample;
using Samples = std::vector<Sample>;

double squared_length(const Sample& sample) {
  double sum = 0;
  for (const double number : sample.numbers) sum += std::isfinite(number) ? number * number : 0;
  return sum;
}

/// One tensor in two runs, step by step, as far as both go and were given the same tokens.
struct Distances {
  Distances(const Samples& before, const Samples& after) {
    double usual_squares = 0;
    for (const auto& sample : before) usual_squares += squared_length(sample) / static_cast<double>(before.size());
    for (std::size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
      other_tokens = before[i].tokens != after[i].tokens;
      if (other_tokens) break;
      add(before[i], after[i], usual_squares);
      shapes_vary |= before[i].shape != before[0].shape;
    }
  }

  double largest() const { return steps.empty() ? 0 : *std::max_element(steps.begin(), steps.end()); }
  bool has_another_size() const {
    return std::max(squares_before, squares_after) >
           other_size * other_size * std::min(squares_before, squares_after);
  }

  std::vector<double> steps;  ///< The length of the difference, over that of the longer or of a usual step.
  double squares_before = 0, squares_after = 0;
  bool coarse = false, not_finite = false, other_shape = false, shapes_vary = false, other_tokens = false;

 private:
  void add(const Sample& before, const Sample& after, double usual_squares) {
    coarse |= before.coarse || after.coarse;
    if (before.shape != after.shape || before.numbers.size() != after.numbers.size()) {
      other_shape = true;
      return steps.push_back(1);
    }
    double squares_apart = 0, differing = 0;
    for (std::size_t i = 0; i < before.numbers.size(); ++i) {
      const double a = before.numbers[i], b = after.numbers[i];
      not_finite |= std::isfinite(a) && !std::isfinite(b);
      if (std::isfinite(a) && std::isfinite(b)) squares_apart += (a - b) * (a - b);
      differing += a != b ? 1 : 0;
    }
    const double a = squared_length(before), b = squared_length(after);
    squares_before += a;
    squares_after += b;
    // Labels and indices are either the same or not.
    steps.push_back(before.whole         ? differing / std::max(1.0, static_cast<double>(before.numbers.size()))
                    : squares_apart == 0 ? 0
                                         : std::sqrt(squares_apart / std::max({a, b, usual_squares})));
  }
};

/// Rounding can tip a few steps over, as when another expert or another box is chosen. That is no excuse where
/// the other steps show no rounding.
double difference_of_outputs(const Distances& apart, Grade grade) {
  constexpr double tipped_share = 0.02, tipped_share_of_varying_shapes = 0.25;
  if (apart.steps.empty() || grade == Grade::same || quantile(apart.steps, 0.5) == 0) return apart.largest();
  auto steps = apart.steps;
  std::sort(steps.rbegin(), steps.rend());
  const double share = apart.shapes_vary ? tipped_share_of_varying_shapes : tipped_share;
  return steps[static_cast<std::size_t>(share * static_cast<double>(steps.size()))];
}

/// Training amplifies rounding, but little by little.
bool has_a_jump(const std::vector<double>& steps, double tolerance) {
  constexpr double growth_in_a_step = 10;
  double so_far = 0;
  for (const double step : steps) {
    if (step > tolerance + growth_in_a_step * so_far) return true;
    so_far = std::max(so_far, step);
  }
  return false;
}

/// How far two loss curves part, in any of a few stretches, beyond what the first one moves there by itself.
double parting_of(const Samples& before, const Samples& after) {
  constexpr std::size_t most_stretches = 8, fewest_steps = 6;
  constexpr double share_of_its_range = 0.25;
  const auto count = std::min(before.size(), after.size());
  const auto values = [&](const Samples& losses, std::size_t from, std::size_t to) {
    std::vector<double> finite{};
    for (auto i = from; i < to; ++i) {
      if (!losses[i].numbers.empty() && std::isfinite(losses[i].numbers[0])) finite.push_back(losses[i].numbers[0]);
    }
    return finite.empty() ? std::vector{0.0} : finite;
  };
  double usual_size = 0;
  for (const double loss : values(before, 0, count)) usual_size += std::abs(loss) / static_cast<double>(count);
  const auto stretches = std::clamp<std::size_t>(count / fewest_steps, 1, most_stretches);
  double parting = 0;
  for (std::size_t i = 0; i < stretches; ++i) {
    const auto from = count * i / stretches, to = count * (i + 1) / stretches;
    const auto a = values(before, from, to), b = values(after, from, to);
    const double beyond = std::abs(mean(a) - mean(b)) - share_of_its_range * (quantile(a, 1) - quantile(a, 0));
    if (beyond > 0)
      parting = std::max(parting, beyond / std::max({std::abs(mean(a)), std::abs(mean(b)), usual_size}));
  }
  return parting;
}

/// The series that a run is judged by.
std::map<std::string, const Samples*> series_of(const HookResults& run) {
  std::map<std::string, const Samples*> all;
  if (!run.losses.empty()) all["loss"] = &run.losses;
  for (const auto& [name, samples] : run.outputs) all[name] = &samples;
  return all;
}

class SampledComparison {
 public:
  SampledComparison(const std::vector<const HookResults*>& unchanged, const SampledTerms& terms)
      : unchanged_(unchanged), terms_(terms) {}

  SampledAgreement with(const HookResults& changed) {
    const auto after = series_of(changed);
    for (const auto& [name, before] : series_of(*unchanged_[0])) {
      if (after.count(name) != 0) compare(name, *before, *after.at(name));
      if (after.count(name) == 0 && name == "loss") refuse(std::nullopt, "it computed no loss");
    }
    if (!result_.is_bad() && !unchecked_.empty()) set({Agreement::Kind::not_checked, std::nullopt, unchecked_});
    if (result_.kind == Agreement::Kind::close && result_.other_text)
      result_.remark = "other tokens, from logits that agree";
    return result_;
  }

 private:
  void set(const Agreement& agreement) { static_cast<Agreement&>(result_) = agreement; }
  void refuse(std::optional<double> difference, const std::string& remark) {
    if (!result_.is_bad()) set({Agreement::Kind::wrong, difference, remark});
  }

  void compare(const std::string& name, const Samples& before, const Samples& after) {
    const bool is_loss = name == "loss";
    const Distances apart(before, after);
    double scatter = 0, step_scatter = 0;
    bool is_steady = true;
    for (const auto* run : unchanged_) {
      const auto others = series_of(*run);
      if (others.count(name) == 0) return;
      const Distances among(before, *others.at(name));
      step_scatter = std::max(step_scatter, among.largest());
      scatter = std::max(scatter, is_loss ? parting_of(before, *others.at(name)) : among.largest());
      is_steady &= others.at(name)->size() == before.size() && !among.other_tokens;
    }
    if (apart.not_finite && !result_.is_bad()) set({Agreement::Kind::not_finite});
    if (apart.other_tokens && is_steady && apart.largest() == 0 && !terms_.other_random)
      refuse(std::nullopt, "it chose other tokens");
    result_.other_text |= apart.other_tokens;
    if (terms_.whole_runs && is_steady && !result_.other_text && before.size() != after.size() && !trained_apart_)
      refuse(std::nullopt,
             format("it made {} {} for {}", after.size(), is_loss ? "steps" : "calls", before.size()));
    if (apart.steps.empty()) return;

    const double tolerance = tolerance_of(terms_.grade, apart.coarse);
    const double difference = is_loss ? parting_of(before, after) : difference_of_outputs(apart, terms_.grade);
    const bool is_close = difference <= tolerance + scatters_allowed * scatter;
    const bool is_random = terms_.other_random || scatter > most_scatter;
    if (!is_close && apart.has_another_size()) refuse(difference, "");
    // What a model gives after a training that has drifted can only be held to its size.
    if (trained_apart_) return;
    if (scatter > most_scatter || (!is_close && is_random)) {
      unchecked_ = scatter > most_scatter ? "unchanged runs differ too" : "other random numbers";
    } else if (!is_close) {
      refuse(std::max(difference, apart.largest()), apart.other_shape ? "they have another shape" : "");
    } else if (is_loss && !is_random && has_a_jump(apart.steps, tolerance + scatters_allowed * step_scatter)) {
      refuse(apart.largest(), "");
    } else if (!result_.is_bad()) {
      set({Agreement::Kind::close,
           std::max(result_.difference.value_or(0), is_loss ? apart.largest() : difference)});
    }
    result_.drift = std::max(result_.drift, is_loss ? apart.largest() : difference);
    trained_apart_ = is_loss && apart.largest() > 0;
  }

  const std::vector<const HookResults*>& unchanged_;
  const SampledTerms& terms_;
  SampledAgreement result_;
  std::string unchecked_;
  bool trained_apart_ = false;
};

}  // namespace

std::optional<double> scatter_of(const std::vector<const HookResults*>& runs) {
  std::optional<double> scatter;
  for (std::size_t i = 1; i < runs.size(); ++i) {
    const auto others = series_of(*runs[i]);
    for (const auto& [name, samples] : series_of(*runs[0])) {
      if (others.count(name) != 0 && (name == "loss" || runs[0]->losses.empty()))
        scatter = std::max(scatter.value_or(0), Distances(*samples, *others.at(name)).largest());
    }
  }
  return scatter;
}

SampledAgreement compare_sampled(const std::vector<const HookResults*>& unchanged, const HookResults& changed,
                                 const SampledTerms& terms) {
  return SampledComparison(unchanged, terms).with(changed);
}

}  // namespace gpudiag
