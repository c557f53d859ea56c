#include "gpudiag/import/import.hpp"
#include "gpudiag/support/error.hpp"
#include "outputs.hpp"

namespace gpudiag::cli {

int analyze(const Options& options, Question question) {
  if (options.files.empty()) throw InputError("analyze needs a file, a folder, or - for standard input.");
  Outputs outputs(options);
  auto evidence = import_files(options.files, options.max_events);
  return outputs.deliver(evidence, question, {"files", options.files});
}

}  // namespace gpudiag::cli
