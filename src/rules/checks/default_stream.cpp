// Work on the legacy default stream waits for every blocking stream, and they wait for it.
#include <algorithm>

#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"

namespace gpudiag::rule {
namespace {

Steps select(const Scene& scene) {
  auto steps = causes_of(scene.program, Link::barrier);
  // A sync of the default stream is there to wait for the others, and belongs to host-sync.
  steps.erase(
      std::remove_if(steps.begin(), steps.end(), [&](Index step) { return is_sync(scene.call(step).kind); }),
      steps.end());
  return steps;
}

void edit(const Scene& /*scene*/, const Steps& steps, Program& program) {
  drop_edges(program, Link::barrier, steps);
}

Finding describe(const Scene& scene, const Steps& steps) {
  const auto kind = scene.call(steps[0]).kind;
  const char* move = kind == CallKind::record_event ? "Record the event on the stream that did the work"
                     : is_copy(kind)                ? "Use cudaMemcpyAsync on the stream that needs the data"
                     : kind == CallKind::fill       ? "Use cudaMemsetAsync on the stream that needs the buffer"
                                                    : "Give this work a stream of its own";
  auto finding = make_finding(
      Severity::info, format("{} on the default stream made every other stream wait.", scene.calls_text(steps)),
      scene.pytorch(steps[0]) ? "Run this work inside `with torch.cuda.stream(s):`, or make the other streams with "
                                "torch.cuda.Stream(), which "
                                "does not block. That is safe if wait_stream orders whatever shares tensors."
                              : format("{}, or create the streams with cudaStreamNonBlocking. That is safe if each "
                                       "stream has its own buffers "
                                       "(under TensorRT, its own execution context).",
                                       move));
  finding.sites = scene.sites_of(steps);
  finding.evidence = {{"calls", scene.whole(steps.size())}};
  return finding;
}

}  // namespace

ReplayRule default_stream() {
  return {"default-stream", ReplayRule::by_site | ReplayRule::once, select, edit, describe};
}

}  // namespace gpudiag::rule
