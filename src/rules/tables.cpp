#include <algorithm>

#include "gpudiag/rules/diagnose.hpp"
#include "gpudiag/rules/totals.hpp"
#include "gpudiag/support/format.hpp"
#include "summary.hpp"

namespace gpudiag {
namespace {

Table trtexec_runs(const Logs& logs) {
  Table table{"trtexec_runs", {"trtexec", "streams", "batch", "throughput", "enqueue", "compute"}, {}, {}};
  const auto time_text = [](std::optional<Time> time) { return time ? duration_text(*time) : "-"; };
  for (const auto& run : logs.trtexec) {
    if (!run.throughput) continue;
    auto& row = table.rows.emplace_back(Fields{{"throughput_qps", *run.throughput}});
    if (run.streams) row.emplace_back("streams", *run.streams);
    if (run.enqueue) row.emplace_back("enqueue_s", *run.enqueue);
    if (run.compute) row.emplace_back("compute_s", *run.compute);
    table.cells.push_back({format("run {}", table.rows.size()), run.streams ? std::to_string(*run.streams) : "-",
                           std::to_string(run.batch), format("{:.1f} qps", *run.throughput),
                           time_text(run.enqueue ? run.enqueue : run.median_enqueue), time_text(run.compute)});
  }
  return table;
}

void add_probe(const StreamsProbe& probe, std::vector<Table>& tables) {
  Table streams{"stream_scaling", {"streams", "small kernels", "concurrency", "GPU-filling kernels"}, {}, {}};
  Table links{"transfers", {"copies", "pinned", "pageable", "hidden behind a kernel"}, {}, {}};
  for (const auto& gpu : probe.gpus) {
    const auto label = probe.gpus.size() > 1 ? format("GPU {}: ", gpu.ordinal) : "";
    for (const auto& row : gpu.scaling) {
      streams.rows.push_back({{"gpu", gpu.ordinal},
                              {"streams", row.streams},
                              {"small_speedup", row.small_speedup},
                              {"concurrency", row.concurrency},
                              {"filling_speedup", row.filling_speedup}});
      streams.cells.push_back({label + std::to_string(row.streams), format("{:.2f}x", row.small_speedup),
                               format("{:.2f}", row.concurrency), format("{:.2f}x", row.filling_speedup)});
    }
    for (const auto& [direction, link] : {std::pair("upload", gpu.upload), std::pair("download", gpu.download)}) {
      links.rows.push_back({{"gpu", gpu.ordinal},
                            {"direction", direction},
                            {"pinned_bytes_per_s", link.pinned_bytes_per_s},
                            {"pageable_bytes_per_s", link.pageable_bytes_per_s},
                            {"overlap", link.overlap}});
      links.cells.push_back({label + direction, rate_text(link.pinned_bytes_per_s),
                             rate_text(link.pageable_bytes_per_s), percent_text(link.overlap)});
    }
  }
  streams.shown = streams.cells.size();
  links.shown = links.cells.size();
  tables.insert(tables.end(), {streams, links});
}

}  // namespace

std::vector<Table> tables_of(const Analysis& analysis, Question question) {
  const auto& evidence = analysis.evidence;
  const WorkTotals totals(evidence);
  std::vector<Table> tables{skew_table(analysis), ranks_table(analysis), totals.top_kernels(), totals.copies(),
                            trtexec_runs(evidence.logs)};
  tables.back().shown = tables.back().cells.size();
  if (question == Question::usage) tables.insert(tables.begin(), gpu_use_table(analysis));
  tables.push_back(jobs_table(analysis.jobs));
  if (evidence.bisection) tables = {bisect_table(*evidence.bisection)};
  if (evidence.skew_probe) tables = skew_probe_tables(*evidence.skew_probe);
  if (evidence.usage_probe) tables = usage_tables(evidence);
  if (evidence.streams_probe) add_probe(*evidence.streams_probe, tables);
  tables.erase(std::remove_if(tables.begin(), tables.end(), [](const Table& table) { return table.rows.empty(); }),
               tables.end());
  return tables;
}

}  // namespace gpudiag
