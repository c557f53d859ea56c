// What changed between two runs?
#include "gpudiag/answer/diff.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>

#include "gpudiag/analysis/labels.hpp"
#include "gpudiag/rules/check.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/text.hpp"
#include "pace.hpp"
#include "tests.hpp"

namespace gpudiag {
namespace {

/// Shares of a predicted saving: from the first it has come true, and from the second in part.
constexpr double true_gain = 0.75;
constexpr double some_gain = 0.1;

std::vector<std::string> doubts_about(const Report& before, const Report& after) {
  std::vector<std::string> doubts;
  const auto compare_by = [&](const char* what, const std::function<std::string(const Report&)>& fact) {
    if (!fact(before).empty() && !fact(after).empty() && fact(before) != fact(after))
      doubts.push_back(format("{} ({} against {})", what, fact(before), fact(after)));
  };
  compare_by("the GPUs differ", [](const Report& run) { return run.devices.empty() ? "" : run.devices[0].name; });
  compare_by("the number of GPUs differs", [](const Report& run) {
    return format("{:.0f}", number_in(run.metrics, "devices_used").value_or(0));
  });
  compare_by("the profilers differ", [](const Report& run) { return join(run.capture.formats, ", "); });
  compare_by("the questions differ",
             [](const Report& run) { return run.question == Question::all ? "" : name_of(run.question); });
  compare_by("the programs differ", [](const Report& run) {
    return run.command && !run.command->arguments.empty() ? std::string(base_name(run.command->arguments[0])) : "";
  });
  for (const char* key : {"driver_version", "power_mode"})
    compare_by("the machines differ", [&](const Report& run) { return text_in(run.system, key); });
  if (!before.complete || !after.complete) doubts.emplace_back("a capture is incomplete");
  return doubts;
}

const Finding* find_in(const Report& report, const std::string& id) {
  const auto found = std::find_if(report.findings.begin(), report.findings.end(),
                                  [&](const Finding& one) { return one.id == id; });
  return found != report.findings.end() ? &*found : nullptr;
}

bool is_fault(const Finding* finding) { return finding != nullptr && finding->severity != Severity::info; }

bool has_trait(const Finding& finding, Check::Trait trait) {
  const auto* check = find_check(finding.id);
  return check != nullptr && check->has(trait);
}

/// What was done again and again in the loop may now be done once in the start, which is how it is fixed.
bool remains(const Finding& finding, const Report& after) {
  const auto* later = find_in(after, finding.id);
  const auto* check = find_check(finding.id);
  return is_fault(later) &&
         !(finding.in_loop && !later->in_loop && check != nullptr && check->family == Question::warmup);
}

/// A capture that lost its work, or a report on another question, shows no faults either.
bool could_show(const Finding& finding, const Report& before, const Report& after) {
  const auto hides_it = [](const Finding& other) { return has_trait(other, Check::hides_faults); };
  const auto judged = [&](const CheckResult& check) {
    return check.id == finding.id && check.outcome != CheckResult::Outcome::not_measurable;
  };
  if (has_trait(finding, Check::marks_incomplete)) return true;
  if (!after.complete || std::any_of(after.findings.begin(), after.findings.end(), hides_it)) return false;
  if (finding.in_loop && find_field(before.metrics, "steps") != nullptr &&
      find_field(after.metrics, "steps") == nullptr)
    return false;
  return after.checks.empty() ? after.question == Question::all || after.question == before.question
                              : std::any_of(after.checks.begin(), after.checks.end(), judged);
}

/// The seconds that were gained where this finding's saving lies: in the loop, or else in the start.
std::optional<double> gain_for(const Finding& finding, const Report& before, const Report& after,
                               const std::optional<Pace>& pace) {
  const auto saves_in_start = [](const Finding& one) { return one.saving && !one.in_loop; };
  if (!saves_in_start(finding))
    return pace ? std::optional((pace->before - pace->after) * pace->per_phase) : std::nullopt;
  const auto start_before = number_in(before.metrics, "start_up_s");
  const auto start_after = number_in(after.metrics, "start_up_s");
  // A cache that now lasts gains nothing in a run that is still filling it.
  if (!start_before || !start_after || std::any_of(after.findings.begin(), after.findings.end(), saves_in_start))
    return std::nullopt;
  return *start_before - *start_after;
}

Table finding_changes(const Report& before, const Report& after, const std::optional<Pace>& pace,
                      std::map<std::string, std::vector<std::string>>& ids) {
  Table table{"finding_changes", {"finding", "change", "predicted saving", "measured", "came true"}, {}, {}};
  const auto add = [&](const Finding& finding, const std::string& change, std::optional<double> gain) {
    auto& row = table.rows.emplace_back(Fields{{"id", finding.id}, {"change", change}});
    std::vector<std::string> cells{finding.id, change, "-", "-", "-"};
    if (finding.saving && gain) {
      const double predicted = seconds(finding.saving->time);
      const bool came_true = *gain >= true_gain * predicted;
      row.insert(row.end(),
                 {{"predicted_saving_s", predicted}, {"measured_saving_s", *gain}, {"came_true", came_true}});
      cells = {finding.id, change,
               (finding.saving->upper_bound ? "up to " : "") + duration_text(finding.saving->time),
               *gain > 0 ? duration_text(from_seconds(*gain)) : "none",
               came_true                       ? "yes"
               : *gain > some_gain * predicted ? "in part"
                                               : "no"};
    }
    // People are shown only the cause.
    if (!finding.explained_by.empty()) return;
    ids[change].push_back(finding.id);
    table.cells.push_back(std::move(cells));
  };
  for (const auto& finding : before.findings) {
    if (!is_fault(&finding) || find_in(before, finding.id) != &finding) continue;
    if (remains(finding, after))
      add(finding, "remains", std::nullopt);
    else if (could_show(finding, before, after))
      add(finding, "fixed", gain_for(finding, before, after, pace));
    else
      add(finding, "unknown", std::nullopt);
  }
  for (const auto& finding : after.findings) {
    if (is_fault(&finding) && !is_fault(find_in(before, finding.id)) && find_in(after, finding.id) == &finding)
      add(finding, "new", std::nullopt);
  }
  table.shown = table.cells.size();
  return table;
}

Table part_changes(const Pace& pace) {
  Table table{"part_changes", {"part", "before", "after"}, {}, {}, 5};
  Parts moved;
  for (const Part part : all_parts)
    moved[part] = std::chrono::abs(pace.parts_after[part] - pace.parts_before[part]);
  for (const Part part : moved.ranked()) {
    if (seconds(moved[part]) < info_share * std::max(pace.before, pace.after)) break;
    table.rows.push_back(
        {{"part", name_of(part)}, {"before_s", pace.parts_before[part]}, {"after_s", pace.parts_after[part]}});
    table.cells.push_back(
        {name_of(part), duration_text(pace.parts_before[part]), duration_text(pace.parts_after[part])});
  }
  return table;
}

Table metric_changes(const Report& before, const Report& after) {
  Table table{"metric_changes", {"metric", "before", "after"}, {}, {}, 16};
  for (const std::string name :
       {"step_s", "step_p99_s", "steps", "concurrency", "gpu_busy", "skew_s", "kernels", "kernel_s",
        "peak_memory_bytes", "start_up_s", "throughput_qps", "stream_speedup", "copy_overlap"}) {
    const auto a = number_in(before.metrics, name);
    const auto b = number_in(after.metrics, name);
    if (!a || !b) continue;
    const auto text = [&](double value) {
      return ends_with(name, "_s")       ? duration_text(from_seconds(value))
             : ends_with(name, "_bytes") ? bytes_text(value)
             : value >= 100              ? format("{:.0f}", value)
                                         : format("{:.3g}", value);
    };
    table.rows.push_back({{"metric", name}, {"before", *a}, {"after", *b}});
    table.cells.push_back({name, text(*a), text(*b)});
  }
  return table;
}

/// Of the ten that take longest in each run.
Table kernel_changes(const Report& before, const Report& after) {
  std::map<std::string, std::array<std::optional<double>, 2>> means;
  std::map<std::string, double> shares;
  std::array<bool, 2> lists_all{true, true};
  for (std::size_t side = 0; side < 2; ++side) {
    for (const auto& table : (side == 0 ? before : after).tables) {
      for (const auto& row : table.key == "top_kernels" ? table.rows : std::vector<Fields>()) {
        means[text_in(row, "name")][side] =
            number_in(row, "total_s").value_or(0) / std::max(1.0, number_in(row, "count").value_or(1));
        shares[text_in(row, "name")] += number_in(row, "share").value_or(0);
      }
      if (table.key == "top_kernels") lists_all[side] = table.rows.size() < 10;
    }
  }
  Table table{"kernel_changes", {"kernel", "each, before", "after"}, {}, {}, 6};
  std::vector<std::pair<std::string, double>> ranked(shares.begin(), shares.end());
  std::stable_sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  for (const auto& [name, share] : ranked) {
    const auto& mean = means[name];
    if (mean[0] && mean[1] && std::abs(*mean[1] - *mean[0]) <= warning_share * *mean[0]) continue;
    auto& row = table.rows.emplace_back(Fields{{"name", name}});
    auto& cells = table.cells.emplace_back(std::vector{short_kernel_name(name)});
    for (std::size_t side = 0; side < 2; ++side) {
      if (mean[side]) row.emplace_back(side == 0 ? "mean_before_s" : "mean_after_s", *mean[side]);
      cells.push_back(mean[side]        ? duration_text(from_seconds(*mean[side]))
                      : lists_all[side] ? "not run"
                                        : "not in the top ten");
    }
  }
  return table;
}

std::string describe(const Pace& pace) {
  const double factor = std::max(pace.before / pace.after, pace.after / pace.before);
  constexpr double least_factor = 1.005;
  const bool changed = pace.is_clear() && factor >= least_factor;
  const auto text = format("{} went from {} to {}, {}.", pace.what, duration_text(from_seconds(pace.before)),
                           duration_text(from_seconds(pace.after)),
                           changed ? factor_text(factor) + (pace.after < pace.before ? " faster" : " slower")
                                   : "which is within the noise");
  const auto parts = part_changes(pace);
  if (!changed || parts.rows.empty()) return text;
  return format("{} The part that moved most is {}, from {} to {}.", text, parts.cells[0][0], parts.cells[0][1],
                parts.cells[0][2]);
}

/// Sets the metric, and gives a sentence if the change is more than an allocator's rounding.
std::string compare_memory(const Report& before, const Report& after, Fields& metrics) {
  constexpr double least_bytes = 64 << 20;
  const auto a = number_in(before.metrics, "peak_memory_bytes");
  const auto b = number_in(after.metrics, "peak_memory_bytes");
  if (!(a > 0) || !b) return "";
  metrics.emplace_back("memory_increase", *b / *a - 1);
  return std::abs(*b - *a) < std::max(least_bytes, warning_share * *a)
             ? ""
             : format(" Peak GPU memory went from {} to {}.", bytes_text(*a), bytes_text(*b));
}

}  // namespace

Report compare(const Report& before, const Report& after, std::optional<double> max_slowdown) {
  Report report;
  report.question = Question::diff;
  report.system = after.system;
  report.devices = after.devices;
  report.capture = after.capture;
  report.complete = before.complete && after.complete;
  report.metrics = after.metrics;
  report.checks = after.checks;
  for (const auto* run : {&after, &before}) {
    report.hosts.insert(run->hosts.begin(), run->hosts.end());
    for (const auto& finding : run->findings) {
      const bool is_new = run == &after && is_fault(&finding) && !is_fault(find_in(before, finding.id));
      const bool always =
          has_trait(finding, Check::marks_incomplete) || (run == &after && finding.severity == Severity::error);
      if ((is_new || always) && find_in(report, finding.id) == nullptr)
        report.findings.emplace_back(finding).moment.reset();
    }
  }
  auto doubts = doubts_about(before, after);
  const auto paces = paces_of(before, after, doubts);
  const auto pace = paces.empty() ? std::nullopt : std::optional(paces[0]);
  std::map<std::string, std::vector<std::string>> ids;
  for (const auto& table : {finding_changes(before, after, pace, ids), part_changes(pace.value_or(Pace{"", 1, 1})),
                            metric_changes(before, after), kernel_changes(before, after)}) {
    if (!table.rows.empty()) report.tables.push_back(table);
  }
  report.verdict = pace ? describe(*pace) : "The two share no time that could be compared.";
  report.verdict += compare_memory(before, after, report.metrics);
  for (auto& finding : report.findings) {
    if (find_in(report, finding.explained_by) == nullptr) finding.explained_by.clear();
  }
  for (const auto& [change, label] : {std::pair("fixed", "Fixed"), {"new", "New"}, {"remains", "Still there"}}) {
    if (!ids[change].empty()) report.verdict += format(" {}: {}.", label, join(ids[change], ", "));
  }
  if (!doubts.empty()) report.verdict += " The two may not be comparable.";
  if (!doubts.empty()) report.notes.push_back("They may not be comparable: " + join(doubts, "; ") + ".");
  report.metrics.emplace_back("comparable", doubts.empty() ? 1 : 0);
  const auto worst = std::max_element(paces.begin(), paces.end(), [](const Pace& a, const Pace& b) {
    const auto weight = [](const Pace& one) { return std::pair(one.is_clear(), one.slowdown()); };
    return weight(a) < weight(b);
  });
  if (pace) report.metrics.emplace_back("slowdown", worst->slowdown());
  if (max_slowdown) {
    const bool passed = pace && report.complete && (worst->slowdown() <= *max_slowdown || !worst->is_clear());
    report.gates.push_back({format("--max-slowdown {:g}%", *max_slowdown * 100), passed,
                            !pace ? "no time was measured in both"
                            : !report.complete
                                ? "a capture is incomplete"
                                : format("{} changed by {:+.1f}%, and the noise is {:.1f}%",
                                         lower_case(worst->what.substr(0, 1)) + worst->what.substr(1),
                                         worst->slowdown() * 100, 200 * worst->noise / worst->before)});
  }
  compare_tests(before, after, max_slowdown, report);
  return report;
}

}  // namespace gpudiag
