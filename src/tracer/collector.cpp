#include "collector.hpp"

#include <array>
#include <cstdlib>
#include <utility>

#include "activity_layout.hpp"
#include "gpudiag/support/text.hpp"
#include "targets.hpp"

namespace gpudiag::tracer {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{256} << 10U;
/// With this many in use CUPTI gets no more, and counts the records that it drops.
constexpr std::size_t max_buffers = 384;

/// CUPTI's buffer callbacks take no argument of ours.
Collector* attached = nullptr;

struct Activity {
  CUpti_ActivityKind kind;
  const char* name;
  bool needed;
};
constexpr std::array<Activity, 7> work_activities{{
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "kernels", true},
    {CUPTI_ACTIVITY_KIND_MEMCPY, "copies", true},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, "peer copies", false},
    {CUPTI_ACTIVITY_KIND_MEMSET, "memsets", true},

    {CUPTI_ACTIVITY_KIND_MEMORY2, "allocations", false},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, "overhead", false},
    {layout::jit_kind, "jit", false},
}};

/// Every call that loads a module takes the image, or its file's name, as its second argument.
struct LoadArguments {
  void* handle;
  const char* source;
};

}  // namespace

Collector::Collector(Cupti cupti, Sink& sink)
    : cupti_(std::move(cupti)),
      sink_(sink),
      runtime_calls_(cupti_, CUPTI_CB_DOMAIN_RUNTIME_API),
      driver_calls_(cupti_, CUPTI_CB_DOMAIN_DRIVER_API) {}

void Collector::note(const char* key, const std::string& value) {
  const std::lock_guard lock(sink_.mutex);
  sink_.writer.fact(key, value);
}

bool Collector::check(CUptiResult result, const char* step) {
  if (result != CUPTI_SUCCESS) note("cupti_error", std::to_string(result) + " " + step);
  return result == CUPTI_SUCCESS;
}

bool Collector::attach() {
  note("cupti_path", cupti_.path);
  note("cupti_version", std::to_string(cupti_.version));
  // Holding the subscription also keeps a profiler that starts later from taking the records.
  if (!check(cupti_.subscribe(&subscriber_, on_callback, this), "subscribing")) return false;
  attached = this;
  {
    const std::lock_guard lock(sink_.mutex);
    sink_.cupti_clock = [timestamp = cupti_.timestamp] {
      std::uint64_t now = 0;
      timestamp(&now);
      return static_cast<std::int64_t>(now);
    };
  }
  cupti_.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  if (!check(cupti_.register_buffers(lend_buffer, take_buffer), "registering buffers")) return false;
  for (const auto kind : {CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_CONTEXT, CUPTI_ACTIVITY_KIND_STREAM})
    cupti_.enable(kind);

  for (const auto id : {CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, CUPTI_CBID_RESOURCE_CONTEXT_CREATED})
    cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, id);
  note("muted", join(CallTable::muted_names(), ","));
  return true;
}

void Collector::start_keeping() {
  if (keep_from_ != UINT64_MAX) return;
  std::uint64_t now = 0;
  if (tracing_) cupti_.timestamp(&now);
  keep_from_ = now;
}

void Collector::set_tracing(bool on) {
  tracing_ = on;
  std::vector<std::string> enabled;
  for (const auto& activity : work_activities) {
    if (activity.kind == layout::jit_kind && cupti_.version < layout::cuda_11_8) continue;
    const auto result = on ? cupti_.enable(activity.kind) : cupti_.disable(activity.kind);
    if (on && result == CUPTI_SUCCESS) enabled.emplace_back(activity.name);
    if (on && activity.needed) check(result, (std::string("enabling ") + activity.name).c_str());
  }
  trace_calls(on, runtime_calls_, CUPTI_ACTIVITY_KIND_RUNTIME, cupti_.enable_runtime_call);
  trace_calls(on, driver_calls_, CUPTI_ACTIVITY_KIND_DRIVER, cupti_.enable_driver_call);
  if (on) note("enabled", join(enabled, ",") + ",runtime calls,driver calls");
}

void Collector::trace_calls(bool on, const CallTable& table, CUpti_ActivityKind kind,
                            Cupti::EnableCall enable_call) {
  // A call that is muted after its whole kind was enabled still passes through CUPTI, so each is enabled alone.
  if (enable_call == nullptr) check(on ? cupti_.enable(kind) : cupti_.disable(kind), "enabling calls");
  for (CUpti_CallbackId id = 1; id < table.size(); ++id) {
    if (enable_call != nullptr && !table[id].muted && !table[id].name.empty()) enable_call(id, on ? 1 : 0);
    if (CallSites::wanted(table[id].kind)) cupti_.enable_callback(on ? 1 : 0, subscriber_, table.domain(), id);
  }
}

void Collector::flush(bool forced) const { cupti_.flush(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0); }

void Collector::drain(Time flush_time) {
  sites_.drain(sink_);
  if (sink_.writer.empty()) return;
  wire::Counters counters{dropped_, 0, 0, 0, flush_time.count()};
  sites_.add_to(counters);
  sink_.writer.add(counters);
}

void Collector::lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  auto& self = *attached;
  *buffer = nullptr;
  *max_records = 0;
  try {
    const std::lock_guard lock(self.buffers_mutex_);
    if (!self.spare_buffers_.empty()) {
      *buffer = self.spare_buffers_.back();
      self.spare_buffers_.pop_back();
    } else if (self.own_buffers_.size() < max_buffers) {
      *buffer = self.own_buffers_.emplace_back(static_cast<std::uint8_t*>(std::malloc(buffer_bytes)));
    }
  } catch (const std::exception&) {
    ++self.dropped_;
  }
  *size = *buffer != nullptr ? buffer_bytes : 0;
}

void Collector::take_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t /*size*/,
                            std::size_t filled) {
  auto& self = *attached;
  std::size_t dropped = 0;
  if (self.cupti_.dropped_records(context, stream, &dropped) == CUPTI_SUCCESS)
    self.dropped_ += static_cast<std::int64_t>(dropped);
  if (buffer == nullptr) return;
  try {
    {
      const ActivityTranslator translator{self.cupti_.version, self.keep_from_, self.runtime_calls_,
                                          self.driver_calls_};
      const std::lock_guard lock(self.sink_.mutex);
      for (CUpti_Activity* record = nullptr; self.cupti_.next_record(buffer, filled, &record) == CUPTI_SUCCESS;) {
        translator.write(*record, self.sink_.writer);
        self.sink_.write_block_if_full();
      }
    }
    const std::lock_guard lock(self.buffers_mutex_);
    // A profiler that was here first may have lent this one, and its size is then not ours.
    const auto& own = self.own_buffers_;
    if (std::find(own.begin(), own.end(), buffer) != own.end()) self.spare_buffers_.push_back(buffer);
  } catch (const std::exception&) {
    ++self.dropped_;
  }
}

void Collector::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  auto& collector = *static_cast<Collector*>(self);
  try {
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
      const bool driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
      collector.on_call((driver ? collector.driver_calls_ : collector.runtime_calls_)[id], driver,
                        *static_cast<const CUpti_CallbackData*>(data));
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      collector.sites_.note_milestone(id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED ? wire::context_made
                                                                                : wire::driver_started);
    }
  } catch (const std::exception&) {
    ++collector.dropped_;
  }
}

void Collector::on_call(const CallTable::Entry& entry, bool driver, const CUpti_CallbackData& call) {
  // The driver calls behind a runtime call share its id.
  thread_local std::uint32_t last_correlation = 0;
  if (keep_from_ == UINT64_MAX) return;
  if (call.callbackSite != CUPTI_API_ENTER) {
    if (const auto target = target_of(cupti_, entry, call)) sites_.note_target(*target);
  } else if (entry.kind == CallKind::create_context) {
    sites_.note_milestone(wire::context_asked);
  } else if (entry.kind != CallKind::load_module) {
    if (std::exchange(last_correlation, call.correlationId) != call.correlationId)
      sites_.sample(entry.kind, call.correlationId);
  } else if (driver && call.functionParams != nullptr) {
    const char* source = static_cast<const LoadArguments*>(call.functionParams)->source;
    const bool from_file = entry.name == "cuModuleLoad" || contains(entry.name, "FromFile");
    sites_.sample(entry.kind, 0);
    sites_.note_module_load(call.correlationId, from_file ? nullptr : source, from_file ? source : nullptr);
  }
}

}  // namespace gpudiag::tracer
