#include "gpudiag/rules/rank_merger.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "gpudiag/rules/diagnose.hpp"
#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/statistics.hpp"
#include "summary.hpp"

namespace gpudiag {
namespace {

void merge_capture(const Report& rank, Report& all) {
  all.complete &= rank.complete;
  all.hosts.insert(rank.hosts.begin(), rank.hosts.end());
  if (rank.command && (!all.command || (rank.command->failed() && !all.command->failed())))
    all.command = rank.command;
  for (const auto& [reason, count] : rank.capture.skipped) all.capture.skipped[reason] += count;
  for (const auto& [reason, count] : rank.capture.repaired) all.capture.repaired[reason] += count;
  const auto add_new = [](const std::vector<std::string>& from, std::vector<std::string>& to) {
    std::copy_if(from.begin(), from.end(), std::back_inserter(to),
                 [&](const auto& one) { return std::find(to.begin(), to.end(), one) == to.end(); });
  };
  add_new(rank.capture.formats, all.capture.formats);
  if (all.system.empty()) all.system = rank.system;
  if (all.limit.empty()) all.limit = rank.limit;
}

}  // namespace

void RankMerger::add(std::size_t order, const Evidence& evidence) {
  Summary summary{diagnose(evidence, Question::skew, {}), work_by_rank(evidence.timeline, evidence.window),
                  evidence.timeline.processes};
  auto& report = summary.report;
  report.tables.clear();
  report.picture.reset();
  report.devices.clear();
  std::set<Index> used;
  for (const auto& operation : evidence.timeline.operations)
    used.insert(evidence.timeline.device_of(operation.stream));
  for (const Index device : used) report.devices.push_back(evidence.timeline.devices[device]);
  for (auto& finding : report.findings) {
    finding.moment.reset();
    finding.before_and_after.clear();
    if (summary.ranks.size() == 1 && summary.ranks[0].number)
      finding.summary = format("Rank {}: {}", *summary.ranks[0].number, finding.summary);
  }
  const WorkTotals totals(evidence);
  const std::lock_guard lock(mutex_);
  totals_.add(totals);
  summaries_.emplace(order, std::move(summary));
}

std::optional<Report> RankMerger::finish(Source source) {
  Evidence evidence;
  Analysis analysis(evidence);
  Report report;
  std::vector<Fields> metrics;
  std::set<std::string> uuids;
  bool ranks_share_a_gpu = false;
  for (auto& [order, summary] : summaries_) {
    std::move(summary.ranks.begin(), summary.ranks.end(), std::back_inserter(analysis.ranks));
    evidence.timeline.processes.insert(evidence.timeline.processes.end(), summary.processes.begin(),
                                       summary.processes.end());
    merge_capture(summary.report, report);
    metrics.push_back(std::move(summary.report.metrics));
    for (const auto& device : summary.report.devices) {
      const bool is_new = device.uuid.empty() || uuids.insert(device.uuid).second;
      if (is_new) report.devices.push_back(device);
      ranks_share_a_gpu |= !is_new;
    }
    for (auto& finding : summary.report.findings) {
      if (finding.id != "straggler") add_finding(analysis.findings, std::move(finding));
    }
  }
  analysis.arrivals = match_collectives(analysis.ranks);
  if (!analysis.arrivals) return std::nullopt;
  auto straggler = rule::straggler(analysis);
  if (straggler) straggler->id = "straggler";
  if (straggler) add_finding(analysis.findings, *straggler);

  report.question = Question::skew;
  report.source = std::move(source);
  // Each rank's recording takes the others for strangers.
  std::copy_if(analysis.findings.begin(), analysis.findings.end(), std::back_inserter(report.findings),
               [&](const Finding& finding) { return finding.id != "gpu-shared" || !ranks_share_a_gpu; });
  std::stable_sort(report.findings.begin(), report.findings.end(), ranks_above);
  report.metrics = merge_metrics(metrics, report.devices.size());
  for (const auto& table : {ranks_table(analysis), totals_.top_kernels(), totals_.copies()}) {
    if (!table.rows.empty()) report.tables.push_back(table);
  }
  report.verdict = !report.findings.empty() && report.findings[0].severity == Severity::error
                       ? report.findings[0].summary
                   : straggler && straggler->severity == Severity::warning ? straggler->headline
                                                                           : skew_verdict(analysis);
  if (std::any_of(report.findings.begin(), report.findings.end(),
                  [](const Finding& finding) { return finding.saving.has_value(); }))
    report.notes.emplace_back(saving_is_for_one_rank);
  add_rank_notes(analysis, report.notes);
  return report;
}

}  // namespace gpudiag
