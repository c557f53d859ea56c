#include <set>

#include "gpudiag/support/format.hpp"
#include "gpudiag/support/text.hpp"
#include "summary.hpp"

namespace gpudiag {

std::string skew_verdict(const Analysis& analysis) {
  if (const auto& arrivals = analysis.arrivals) {
    return format(
        "Over {}, {}.", counted(arrivals->collectives, "collective"),
        analysis.found("straggler")
            ? "one rank is often last, but costs the others little"
            : format("none of the {} ranks is clearly the one that the others wait for", arrivals->ranks.size()));
  }
  const auto* loop = analysis.main_loop();
  if (loop == nullptr || !loop->skew) {
    return analysis.workloads.all().size() > 1
               ? "The processes did not run the same number of collectives, so their arrivals cannot be matched."
               : "No step of this input has work on more than one GPU, so there is no skew to measure.";
  }
  return format("The GPUs start {} apart (at worst {}), and end {} apart (at worst {}).",
                duration_text(loop->skew->start), duration_text(loop->skew->worst_start),
                duration_text(loop->skew->end), duration_text(loop->skew->worst_end));
}

std::optional<std::string> missing_ranks(const Timeline& timeline) {
  constexpr std::size_t most_listed = 8;
  std::set<int> present;
  double size = 0;
  for (const auto& process : timeline.processes) {
    if (!process.rank) continue;
    present.insert(*process.rank);
    size = std::max(size, *process.rank + 1.0);
    for (const char* name : {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"}) {
      size = std::max(size, whole_number(process.variable(name).value_or("")).value_or(0));
    }
  }
  std::vector<std::string> missing;
  for (int rank = 0; rank < size && missing.size() <= most_listed; ++rank) {
    if (present.count(rank) == 0)
      missing.push_back(missing.size() == most_listed ? "and more" : std::to_string(rank));
  }
  return missing.empty()
             ? std::nullopt
             : std::optional(
                   "Ranks missing from the input, of which one may be the late one: " + join(missing, ", ") + ".");
}

}  // namespace gpudiag
