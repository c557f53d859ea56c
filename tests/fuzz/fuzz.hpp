#pragma once

#include <string>

#include "gpudiag/import/import.hpp"
#include "gpudiag/report/render.hpp"
#include "gpudiag/rules/diagnose.hpp"
#include "gpudiag/support/error.hpp"

namespace gpudiag {

/// Any input may be refused, but none may crash the reader, the replay, a rule or a renderer.
inline int fuzz(std::string bytes) {
  constexpr std::size_t max_events = 100'000;
  try {
    const auto evidence = import_bytes(std::move(bytes), max_events);
    const auto report = diagnose(evidence, Question::all, {"files", {}});
    render_text(report);
    render_json(diagnose(evidence, Question::warmup, {"files", {}}));
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}

}  // namespace gpudiag
