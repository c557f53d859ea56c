#include <algorithm>

#include "gpudiag/support/format.hpp"
#include "summary.hpp"

namespace gpudiag {
namespace {

struct Total {
  std::size_t count = 0;
  Time time{};
  double bytes = 0;

  void add(const Operation& operation) {
    ++count;
    time += operation.length();
    bytes += static_cast<double>(operation.bytes);
  }
};

std::string rate_text(double bytes_per_second) { return format("{:.1f} GB/s", bytes_per_second / 1e9); }

bool in_window(const Evidence& evidence, const Operation& operation) {
  return !evidence.window || evidence.window->overlap(operation) > 0ns;
}

Table top_kernels(const Evidence& evidence) {
  constexpr std::size_t most_rows = 10;
  const auto& timeline = evidence.timeline;
  std::unordered_map<StringId, Total> totals;
  Time all{};
  for (const auto& operation : timeline.operations) {
    if (!is_compute(operation.work) || !in_window(evidence, operation)) continue;
    totals[operation.kernel != none ? timeline.kernels[operation.kernel].name : 0].add(operation);
    all += operation.length();
  }
  std::vector<std::pair<StringId, Total>> ranked(totals.begin(), totals.end());
  std::sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) {
    return std::tie(b.second.time, a.first) < std::tie(a.second.time, b.first);
  });
  ranked.resize(std::min(ranked.size(), most_rows));
  Table table{"top_kernels", {"kernel", "count", "time", "share"}, {}, {}};
  for (const auto& [id, total] : ranked) {
    const auto name = id != 0 ? timeline.strings[id] : "[graphs, recorded whole]";
    table.rows.push_back(
        {{"name", name}, {"count", total.count}, {"total_s", total.time}, {"share", fraction(total.time, all)}});
    table.cells.push_back({short_kernel_name(name), count_text(total.count), duration_text(total.time),
                           percent_text(fraction(total.time, all))});
  }
  return table;
}

Table copies(const Evidence& evidence) {
  std::map<std::pair<Work, bool>, Total> totals;
  for (const auto& operation : evidence.timeline.operations) {
    if (is_copy(operation.work) && in_window(evidence, operation))
      totals[{operation.work, operation.pageable}].add(operation);
  }
  Table table{"copies", {"copies", "count", "size", "time", "rate"}, {}, {}};
  for (const auto& [kind, total] : totals) {
    const auto [work, pageable] = kind;
    const std::string direction = work == Work::upload      ? "upload"
                                  : work == Work::download  ? "download"
                                  : work == Work::peer_copy ? "peer"
                                  : work == Work::host_copy ? "host"
                                                            : "device";
    const bool has_rate = total.time > 0ns && total.bytes > 0;
    auto& row = table.rows.emplace_back(
        Fields{{"direction", direction}, {"pageable", pageable}, {"count", total.count}, {"total_s", total.time}});
    if (has_rate)
      row.insert(row.end(), {{"bytes", total.bytes}, {"bytes_per_s", total.bytes / seconds(total.time)}});
    table.cells.push_back({direction + (pageable ? ", pageable" : ""), count_text(total.count),
                           has_rate ? bytes_text(total.bytes) : "-", duration_text(total.time),
                           has_rate ? rate_text(total.bytes / seconds(total.time)) : "-"});
  }
  return table;
}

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

std::vector<Table> tables_of(const Analysis& analysis) {
  const auto& evidence = analysis.evidence;
  std::vector<Table> tables{top_kernels(evidence), copies(evidence), trtexec_runs(evidence.logs)};
  tables[0].shown = 3;
  tables[2].shown = tables[2].cells.size();
  if (evidence.usage_probe) tables = usage_tables(evidence);
  if (evidence.streams_probe) add_probe(*evidence.streams_probe, tables);
  tables.erase(std::remove_if(tables.begin(), tables.end(), [](const Table& table) { return table.rows.empty(); }),
               tables.end());
  return tables;
}

}  // namespace gpudiag
