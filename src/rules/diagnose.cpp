#include "gpudiag/rules/diagnose.hpp"

#include <algorithm>

#include "gpudiag/rules/rules.hpp"
#include "summary.hpp"

namespace gpudiag {
bool ranks_above(const Finding& a, const Finding& b) {
  return a.severity != b.severity ? a.severity < b.severity : a.weight > b.weight;
}

void add_finding(std::vector<Finding>& findings, Finding finding) {
  const auto same =
      std::find_if(findings.begin(), findings.end(), [&](const Finding& other) { return other.id == finding.id; });
  if (same == findings.end()) {
    findings.push_back(std::move(finding));
  } else if (ranks_above(finding, *same)) {
    *same = std::move(finding);
  }
}

namespace {

void run_checks(Analysis& analysis, bool last) {
  for (const auto& rule : all_rules()) {
    auto finding = rule.check != nullptr && rule.last == last ? rule.check(analysis) : std::nullopt;
    if (!finding) continue;
    finding->id = rule.id;
    add_finding(analysis.findings, std::move(*finding));
  }
}

bool answers(const Finding& finding, Question question) {
  const auto family = find_rule(finding.id)->family;
  if (question == Question::all || family == Question::all || family == question ||
      finding.severity == Severity::error)
    return true;
  // Streams cannot overlap if the host gives them nothing to do; and a blocking call between two GPUs makes one
  // late.
  if (finding.id == "gpu-unused" || finding.id == "cpu-only-build") return true;
  if (question == Question::bisect) return false;
  if (finding.id == "host-bound" || finding.id == "gpu-shared") return question != Question::warmup;
  if (finding.id == "serial-enqueue") return question == Question::streams;
  return family == Question::streams && question == Question::skew && !find_rule(finding.id)->last;
}

}  // namespace

Report diagnose(const Evidence& evidence, Question question, Source source) {
  Analysis analysis(evidence);
  for (auto& loop : analysis.loops) {
    for (auto& finding : judge(analysis, loop, replay_rules())) add_finding(analysis.findings, std::move(finding));
  }
  const bool can_be_faster = analysis.has_warning();
  run_checks(analysis, false);
  if (!can_be_faster) run_checks(analysis, true);

  Report report;
  report.question = question;
  report.source = std::move(source);
  report.command = evidence.command;
  report.capture = evidence.capture;
  report.hosts = evidence.hosts;
  report.complete = !analysis.found("capture-incomplete");
  std::copy_if(analysis.findings.begin(), analysis.findings.end(), std::back_inserter(report.findings),
               [&](const Finding& finding) { return answers(finding, question); });
  std::stable_sort(report.findings.begin(), report.findings.end(), ranks_above);
  for (const auto& [key, value] : evidence.system) report.system.emplace_back(key, value);
  report.devices = evidence.timeline.devices;
  report.metrics = metrics_of(analysis);
  if (question == Question::warmup) {
    report.tables = warmup_tables(analysis);
  } else {
    report.tables = tables_of(analysis, question);
  }
  if (question != Question::warmup && question != Question::bisect) {
    report.picture = picture_of(analysis);
    report.limit = limit_of(analysis);
  }
  report.verdict = verdict_of(analysis, report);
  report.notes = notes_of(analysis, report);
  if (question == Question::warmup) add_warmup_notes(analysis, report.notes);
  if (question == Question::skew || analysis.arrivals) add_rank_notes(analysis, report.notes);
  return report;
}

}  // namespace gpudiag
