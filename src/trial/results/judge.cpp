#include "judge.hpp"

#include <algorithm>

#include "each_of.hpp"
#include "gpudiag/support/format.hpp"
#include "limits.hpp"
#include "sampled.hpp"

namespace gpudiag {
namespace {

template <typename Part>
std::vector<const Part*> each_runs(const std::vector<ChangedRun>& runs, Part ChangedRun::*part) {
  return each_of(runs, [&](const ChangedRun& run) { return &(run.*part); });
}

bool drew_other_numbers(const SampledTerms& terms, const SampledAgreement& sampled) {
  return terms.other_random &&
         (sampled.kind != Agreement::Kind::close || sampled.drift > tolerance_of(Grade::same, false));
}

Leeway leeway_for(const std::vector<const Change*>& changes, const SampledTerms& terms,
                  const SampledAgreement& sampled) {
  // A printed number is often the end of a long computation, but an accuracy that moves by more is another one.
  constexpr double printed_rounding = 1e-2;
  constexpr double most_for_drift = 0.25;
  Leeway leeway;
  leeway.other_random = drew_other_numbers(terms, sampled);
  leeway.other_text = sampled.other_text;
  for (const auto* change : changes) {
    leeway.rounds |= !change->has(Change::users_own) && change->grade != Grade::same && sampled.difference != 0.0;
    leeway.settings.insert(leeway.settings.end(), change->words.begin(), change->words.end());
    if (change->needs_the_hook()) leeway.settings.push_back(change->name);
  }
  const double usual = terms.grade == Grade::rounding ? printed_rounding : tolerance_of(terms.grade, false);
  leeway.tolerance =
      leeway.other_random ? 1 - 1 / other_size : usual + std::min(most_for_drift, scatters_allowed * sampled.drift);
  return leeway;
}

Agreement compare_streams(const std::vector<ChangedRun>& without, const ChangedRun& with, const Leeway& leeway) {
  Agreement all;
  for (const auto stream : {&ChangedRun::output, &ChangedRun::errors}) {
    const auto printed = [&](const ChangedRun& run) {
      return Printed{(run.*stream).text, run.is_whole() && (run.*stream).is_all, run.has_several_ranks};
    };
    all.add(compare_printed(each_of(without, printed), printed(with), leeway,
                            stream == &ChangedRun::output ? TextKind::results : TextKind::log));
  }
  return all;
}

}  // namespace

Agreement judge_results(const std::vector<ChangedRun>& without, const ChangedRun& with,
                        const std::vector<const Change*>& changes) {
  const auto raised_less = [&](const ChangedRun& run) { return run.hook.raised.size() < with.hook.raised.size(); };
  if (std::all_of(without.begin(), without.end(), raised_less))
    return {Agreement::Kind::wrong, std::nullopt, format("it went on after an error, {}", with.hook.raised.back())};

  SampledTerms terms;
  terms.whole_runs = with.is_whole() && without[0].is_whole();
  for (const auto* change : changes) {
    terms.grade = std::max(terms.grade, change->grade);
    terms.other_random |= with.hook.reseeding.count(change->name) != 0;
  }
  const auto results = each_runs(without, &ChangedRun::results);
  auto batches = compare_batches(results, with.results, terms.whole_runs);
  if (batches.is_bad()) return batches;
  const auto& usual = without[0].hook;
  const bool other_batches = std::all_of(without.begin(), without.end(), [&](const ChangedRun& run) {
    return with.hook.has_other_batches_than(run.hook) && run.hook.batch == usual.batch;
  });
  if (other_batches && terms.whole_runs && with.hook.samples() < usual.samples()) {
    return {
        Agreement::Kind::wrong, std::nullopt,
        format("the model saw {} samples for {}", count_text(with.hook.samples()), count_text(usual.samples()))};
  }
  const auto sampled = (other_batches ? compare_rows : compare_sampled)(results, with.results, terms);
  auto leeway = leeway_for(changes, terms, sampled);
  leeway.other_batches = other_batches;
  leeway.rounds |= other_batches;
  Agreement all = sampled;
  all.add(compare_streams(without, with, leeway));
  const auto written = compare_written(each_runs(without, &ChangedRun::files), with.files, leeway, terms.whole_runs,
                                       !with.results.losses.empty());
  all.add(written);
  if (all.is_bad()) return all;
  if (all.remark.empty()) all.remark = written.remark;

  const auto& change = *changes.back();
  // What differs then is owed to the draws, also under a later change that alters none.
  const bool draws_alike = leeway.other_random && batches.kind == Agreement::Kind::close;
  const Agreement by_the_draws{Agreement::Kind::close, std::nullopt, "other random draws"};
  if (change.has(Change::alters_samples) && leeway.other_random) {
    if (draws_alike) return by_the_draws;
    return {Agreement::Kind::not_checked, std::nullopt,
            batches.remark.empty() ? "its samples could not be read" : batches.remark};
  }
  if (sampled.kind == Agreement::Kind::not_checked &&
      (change.has(Change::alters_the_model) || !sampled.remark.empty()))
    return {sampled.kind, std::nullopt, sampled.remark.empty() ? "the model gave no tensor" : sampled.remark};
  return draws_alike && all.kind == Agreement::Kind::close && all.remark.empty() ? by_the_draws : all;
}

std::optional<double> scatter_of(const std::vector<ChangedRun>& runs) {
  return scatter_of(each_runs(runs, &ChangedRun::results));
}

}  // namespace gpudiag
