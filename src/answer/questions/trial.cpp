// Would that fix really help?

#include "gpudiag/answer/questions/trial.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "../parts.hpp"
#include "gpudiag/knowledge/names.hpp"
#include "gpudiag/model/energy.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag {
namespace {

using Fate = Attempt::Outcome;

const char* key_of(Fate outcome) {
  constexpr std::array keys{"kept",   "replaced",  "no-gain",        "unconfirmed", "wrong-results",
                            "failed", "no-effect", "does-not-apply", "not-tried"};
  return keys[static_cast<std::size_t>(outcome)];
}

/// "3e-4", "0.25".
std::string difference_text(double difference) {
  if (difference >= 0.01) return format("{:.2f}", difference);
  auto text = format("{:.0e}", difference);
  if (const auto zero = text.find("e-0"); zero != std::string::npos) text.erase(zero + 2, 1);
  return text;
}

std::string results_text(const Agreement& results) {
  using Kind = Agreement::Kind;
  const auto apart = results.difference.value_or(0) > 0 ? "differ by " + difference_text(*results.difference) : "";
  if (results.kind == Kind::not_finite) return "NaN or infinite";
  if (results.kind == Kind::wrong) return "wrong: " + (results.remark.empty() ? apart : results.remark);
  if (results.kind == Kind::close && !results.difference) return results.remark;
  const auto text = results.kind == Kind::not_checked ? "not checked" : apart.empty() ? "the same" : apart;
  return results.remark.empty() ? text : text + ": " + results.remark;
}

/// What became of it, for people.
std::string fate_text(const Attempt& attempt) {
  switch (attempt.outcome) {
    case Fate::kept:
    case Fate::wrong_results: return results_text(attempt.results);
    case Fate::replaced: return "a later value gains more";
    case Fate::no_gain: return attempt.stacked ? "no further gain" : "no gain beyond the noise";
    case Fate::unconfirmed:
      return attempt.reason.empty() ? "too few runs to be sure" : "unconfirmed: " + attempt.reason;
    case Fate::failed:
      return "failed: " + (attempt.failure ? "it " + ending_of(attempt.failure->process) : attempt.reason);
    case Fate::no_effect: return "did not take effect";
    case Fate::does_not_apply: return "does not apply: " + attempt.reason;
    default: return "not tried: " + attempt.reason;
  }
}

/// After how many steps it has made up for its later start.
std::optional<std::size_t> break_even_of(const Attempt& attempt, const Trials& trials) {
  if (!attempt.time || !trials.baseline || *attempt.time >= *trials.baseline || attempt.later_start == 0ns)
    return std::nullopt;
  return static_cast<std::size_t>(std::ceil(fraction(attempt.later_start, *trials.baseline - *attempt.time)));
}

Table changes_table(const Trials& trials) {
  const bool whole = trials.clock == Trials::Clock::whole_runs;
  const char* time_key = whole ? "run_s" : "step_s";
  Table table{"changes",
              {"change", whole ? "run" : "step", "gain", "predicted", "results"},
              {},
              {},
              trials.attempts.size() + 1};
  if (trials.baseline) {
    auto& row = table.rows.emplace_back(Fields{{"change", "as it is"},
                                               {"outcome", "baseline"},
                                               {"runs", trials.baseline_runs},
                                               {time_key, *trials.baseline}});
    if (trials.baseline_whole_run) row.emplace_back("run_s", *trials.baseline_whole_run);
    if (trials.baseline_step_energy_j) row.emplace_back("step_energy_j", *trials.baseline_step_energy_j);
    const double scatter = trials.baseline_difference.value_or(0);
    if (trials.baseline_difference) row.emplace_back("difference", scatter);
    table.cells.push_back({"as it is", duration_text(*trials.baseline), "", "",
                           scatter > 0 ? "differ by " + difference_text(scatter) + " from run to run" : ""});
  }
  for (const auto& attempt : trials.attempts) {
    const auto& change = attempt.suggestion.change;
    auto& row = table.rows.emplace_back(
        Fields{{"change", change.name}, {"outcome", key_of(attempt.outcome)}, {"runs", attempt.runs}});
    if (attempt.time)
      row.insert(row.end(), {{time_key, *attempt.time},
                             {"speedup", attempt.gain.factor},
                             {"speedup_error", attempt.gain.error},
                             {"stacked", attempt.stacked}});
    if (attempt.time && attempt.batch > 0) row.emplace_back("batch", attempt.batch);
    if (attempt.time && attempt.step_energy_j) row.emplace_back("step_energy_j", *attempt.step_energy_j);
    if (attempt.time && attempt.whole_run) row.emplace_back("run_s", *attempt.whole_run);
    if (const auto steps = break_even_of(attempt, trials)) row.emplace_back("break_even_steps", *steps);
    if (attempt.predicted) row.emplace_back("predicted_speedup", *attempt.predicted);
    if (attempt.time || attempt.outcome == Fate::wrong_results)
      row.emplace_back("results", results_text(attempt.results));
    if (attempt.results.difference) row.emplace_back("difference", *attempt.results.difference);
    if (attempt.outcome != Fate::kept) row.emplace_back("reason", fate_text(attempt));
    if (!change.has(Change::users_own)) row.emplace_back("grade", name_of(change.grade));
    if (!attempt.suggestion.finding.empty()) row.emplace_back("finding", attempt.suggestion.finding);
    table.cells.push_back(
        {(attempt.stacked ? "+ " : "") + change.name, attempt.time ? duration_text(*attempt.time) : "",
         attempt.time ? format("{} ± {:.2f}", factor_text(attempt.gain.factor), attempt.gain.error) : "",
         attempt.predicted ? factor_text(*attempt.predicted) : "", fate_text(attempt)});
  }
  constexpr std::ptrdiff_t predicted_column = 3;
  if (std::none_of(trials.attempts.begin(), trials.attempts.end(),
                   [](const Attempt& one) { return one.predicted.has_value(); })) {
    table.headings.erase(table.headings.begin() + predicted_column);
    for (auto& cells : table.cells) cells.erase(cells.begin() + predicted_column);
  }
  return table;
}

Table lines_table(const std::vector<const Attempt*>& kept) {
  Table table{"lines", {"change", "where", "line"}, {}, {}};
  for (const auto* attempt : kept) {
    for (const auto& [where, text] : attempt->lines) {
      table.rows.push_back({{"change", attempt->suggestion.change.name}, {"where", where}, {"line", text}});
      table.cells.push_back({attempt->suggestion.change.name, where, text});
    }
  }
  return table;
}

/// The script of an interpreter, or else the program.
std::string program_of(const Report& report) {
  if (!report.command || report.command->arguments.empty()) return "The command";
  for (const auto& argument : report.command->arguments) {
    if (is(Known::script, argument) && argument.find_first_of(" =") == std::string::npos)
      return std::string(base_name(argument));
  }
  return "The command";
}

std::string failure_verdict(const Trials& trials) {
  const auto& failure = *trials.failure;
  if (!failure.process.failed())
    return "The unchanged command could not be timed again. Compare it with --whole-runs.";
  return format("The unchanged command failed{}: {}", trials.runs > 1 ? " when it was run again" : "",
                describe(failure));
}

std::size_t count_of(const Trials& trials, Fate outcome) {
  return static_cast<std::size_t>(std::count_if(trials.attempts.begin(), trials.attempts.end(),
                                                [&](const Attempt& one) { return one.outcome == outcome; }));
}

/// A change that failed, or that had too few runs, shows nothing.
bool shows_that_nothing_gains(const Report& report, const Trials& trials) {
  if (trials.failure || trials.interrupted || count_of(trials, Fate::unconfirmed) > 0) return false;
  if (count_of(trials, Fate::does_not_apply) == trials.attempts.size())
    return number_in(report.metrics, "kernels").value_or(0) > 0;
  return count_of(trials, Fate::no_gain) + count_of(trials, Fate::wrong_results) > 0;
}

std::string no_gain_verdict(const Report& report, const Trials& trials) {
  const auto count = [&](Fate outcome) { return count_of(trials, outcome); };
  const auto* fault = first_fault(report);
  if (trials.interrupted) return "gpudiag was interrupted before any gain was certain.";
  if (count(Fate::not_tried) + count(Fate::does_not_apply) == trials.attempts.size()) {
    const auto* why = !trials.attempts.empty() ? "."
                      : number_in(report.metrics, "kernels").value_or(0) > 0
                          ? ": the first run's findings suggest none."
                          : ": the first run showed no GPU work to choose one from.";
    return format("No change was tried{} {}", why,
                  fault != nullptr ? format("The fix for {} needs an edit.", fault->id)
                                   : "--only and --with name changes, and --list shows them.");
  }
  auto text = std::string("No change gave a gain to keep.");
  if (const auto wrong = count(Fate::wrong_results))
    text += format(" {} spoiled the results.", capitalised(number_word(static_cast<int>(wrong))));
  if (const auto failed = count(Fate::failed))
    text += format(" {} failed.", capitalised(number_word(static_cast<int>(failed))));
  const auto is_unchecked = [](const Attempt& one) {
    return one.outcome == Fate::unconfirmed && !one.reason.empty();
  };
  const auto unchecked = std::find_if(trials.attempts.begin(), trials.attempts.end(), is_unchecked);
  if (unchecked != trials.attempts.end())
    return text + format(" {} is faster, but its results could not be checked.", unchecked->suggestion.change.name);
  return count(Fate::unconfirmed) > 0 ? text + " More runs might show one: raise --runs." : text;
}

std::string gain_verdict(const Report& report, const Trials& trials, const Attempt& last, std::size_t changes) {
  const auto gain = format("{} faster with {} change{}", factor_text(last.gain.factor),
                           number_word(static_cast<int>(changes)), changes > 1 ? "s" : "");
  const auto* unchecked =
      last.results.kind == Agreement::Kind::not_checked ? ", but its results were not checked" : "";
  const auto break_even = break_even_of(last, trials);
  const auto whole =
      last.whole_run && trials.baseline_whole_run
          ? format("{} for {}", duration_text(*last.whole_run), duration_text(*trials.baseline_whole_run))
          : "";
  if (break_even && !whole.empty() && *last.whole_run > *trials.baseline_whole_run + 100ms) {
    return format("Each step is {}{}. The whole run is slower, {}: that pays after {} steps, and it makes {}.",
                  gain, unchecked, whole, count_text(*break_even), count_text(trials.steps));
  }
  auto text = format("{} runs {}{}.", program_of(report), gain, unchecked);
  if (!whole.empty()) text += format(" That is for each step; the whole run takes {}.", whole);
  if (break_even)
    text += format(" It starts {} later, which pays after {} steps.", duration_text(last.later_start),
                   count_text(*break_even));
  return text;
}

void note_the_method(const Trials& trials, std::vector<std::string>& notes) {
  constexpr std::array methods{"Steps were timed without the tracer, after a warm-up.",
                               "Steps were timed in the trace, less the tracer's own cost.",
                               "A step is one inference, at trtexec's throughput.", "Whole runs were timed."};
  if (trials.baseline)
    notes.push_back(format("{} The command ran {}{}.", methods[static_cast<std::size_t>(trials.clock)],
                           counted(trials.runs, "time"),
                           trials.ended_early ? ", each until its step time was known" : ""));
  if (trials.baseline && trials.ended_early && trials.clock == Trials::Clock::steps)
    notes.push_back(
        format("Results were compared up to step {}. --whole-runs compares all.", count_text(trials.steps)));
  for (const auto& attempt : trials.attempts) {
    constexpr double much_longer = 1.25;
    if (attempt.time && attempt.batch > 0)
      notes.push_back(format("With batches of {} for {}, a step is the time for the same samples.",
                             count_text(attempt.batch), count_text(trials.batch)));
    const auto& change = attempt.suggestion.change;
    const bool compiles = change.has(Change::costly) || change.has(Change::fills_a_cache);
    if (compiles && attempt.outcome == Fate::kept && attempt.whole_run &&
        attempt.first_whole_run > scaled(*attempt.whole_run, much_longer) + 1s)
      notes.push_back(format("The first run with {} took {}, since its caches were empty.", change.name,
                             duration_text(*attempt.first_whole_run)));
  }
  for (const auto& attempt : trials.attempts) {
    const auto error = !attempt.failure                      ? attempt.reason
                       : attempt.failure->last_error.empty() ? attempt.failure->first_error
                                                             : attempt.failure->last_error;
    if (!error.empty() && (attempt.failure || attempt.outcome == Fate::no_effect))
      notes.push_back(format("With {}: \"{}\"", attempt.suggestion.change.name, abridged(error)));
  }
  if (trials.interrupted && trials.baseline)
    notes.emplace_back("gpudiag was interrupted, so this is what had been measured.");
}

/// The gates are then about the changed command.
void note_energy(const Attempt& last, const Trials& trials, Report& report) {
  auto& metrics = report.metrics;
  const auto is_of_energy = [](const auto& metric) {
    return metric.first == "energy_j" || metric.first == "step_energy_j";
  };
  metrics.erase(std::remove_if(metrics.begin(), metrics.end(), is_of_energy), metrics.end());
  if (!last.step_energy_j) return;
  metrics.emplace_back("step_energy_j", *last.step_energy_j);
  if (trials.baseline_step_energy_j)
    report.notes.push_back(format("A step then takes {}, for {}.", energy_text(*last.step_energy_j),
                                  energy_text(*trials.baseline_step_energy_j)));
}

/// Of a command that works, only what concerns its speed matters here, and no gap in its trace harms a time.
void keep_what_concerns_speed(Report& report) {
  const auto is_beside = [](const auto& item) {
    const auto& check = *find_check(item.id);
    return check.parts.empty() && check.changes.empty();
  };
  report.findings.erase(std::remove_if(report.findings.begin(), report.findings.end(), is_beside),
                        report.findings.end());
  report.checks.erase(std::remove_if(report.checks.begin(), report.checks.end(), is_beside), report.checks.end());
  report.complete = true;
}

}  // namespace

Report answer_trial(Report first, const Trials& trials) {
  auto report = std::move(first);
  report.question = Question::trial;
  report.notes.clear();
  report.picture.reset();
  report.memory.clear();
  report.limit.clear();
  if (!report.complete && !trials.interrupted && !trials.failure)
    report.notes.emplace_back(
        "The first run's trace is incomplete, so it may not have shown every change that could help.");
  if (!trials.failure || trials.runs > 1) keep_what_concerns_speed(report);
  if (trials.failure) report.command = trials.failure->process;
  // gpudiag's own SIGTERM is no part of the story.
  if (report.command && report.command->stopped && !trials.failure)
    report.command = CommandRun{report.command->arguments, {}, {}};

  std::vector<const Attempt*> kept;
  for (const auto& attempt : trials.attempts) {
    if (attempt.outcome == Fate::kept) kept.push_back(&attempt);
  }
  if (kept.empty()) {
    report.verdict = trials.failure ? failure_verdict(trials) : no_gain_verdict(report, trials);
  } else {
    report.verdict = gain_verdict(report, trials, *kept.back(), kept.size()) + " Nothing was edited.";
    note_energy(*kept.back(), trials, report);
    if (trials.failure) report.notes.push_back(failure_verdict(trials));
  }
  if (!kept.empty() || shows_that_nothing_gains(report, trials))
    report.metrics.emplace_back("speedup", kept.empty() ? 1.0 : kept.back()->gain.factor);
  report.tables.clear();
  for (auto table : {changes_table(trials), lines_table(kept)}) {
    if (!table.rows.empty()) report.tables.push_back(std::move(table));
  }
  note_the_method(trials, report.notes);
  return report;
}

}  // namespace gpudiag
