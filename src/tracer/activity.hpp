#pragma once

#include "call_table.hpp"
#include "gpudiag/wire/block.hpp"

namespace gpudiag::tracer {

/// Turns CUPTI's activity records into the recording's.
struct ActivityTranslator {
  std::uint32_t cupti_version;
  const CallTable& runtime_calls;
  const CallTable& driver_calls;
  std::uint64_t calls_until;  ///< Calls that began later are dropped. On CUPTI's clock.

  void write(const CUpti_Activity& record, wire::BlockWriter& writer) const;
};

}  // namespace gpudiag::tracer
