#include "gpudiag/import/import.hpp"
#include "gpudiag/support/embedded.hpp"
#include "outputs.hpp"

namespace gpudiag::cli {

int demo(const Options& options) {
  Outputs outputs(options);
  auto evidence = import_bytes(std::string(*embedded_file("demo")), options.max_events);
  return outputs.deliver(evidence, Question::all, {"demo", {}});
}

}  // namespace gpudiag::cli
