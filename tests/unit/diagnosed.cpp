#include "gpudiag/report/render.hpp"
#include "gpudiag/support/files.hpp"
#include "gpudiag/support/format.hpp"
#include "timeline_builder.hpp"

namespace gpudiag {

Report diagnosed(const Evidence& evidence, Question question) {
  static int count = 0;
  auto report = diagnose(evidence, question, {"files", {}});
  if (const auto folder = environment("GPUDIAG_TEST_REPORTS"); !folder.empty())
    write_file(format("{}/{}.json", folder, ++count), render_json(report));
  return report;
}

}  // namespace gpudiag
