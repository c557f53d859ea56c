// A double of CUPTI and of the GPU behind it. Like the real one, it keeps its records until it is flushed.
#include "cupti.hpp"

#include <cupti.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace {

union Record {
  CUpti_ActivityAPI call;
  CUpti_ActivityKernel6 kernel;
  CUpti_ActivityMemory2 memory;

  CUpti_ActivityDevice2 device;
  std::array<char, 256> room;
};

constexpr int illegal_access = 700;
constexpr CUpti_CallbackId launch_id = 1;
constexpr CUpti_CallbackId synchronize_id = 2;
constexpr CUpti_CallbackId allocate_id = 3;
constexpr CUpti_CallbackId free_id = 4;
constexpr CUpti_CallbackId graph_launch_id = 6;
constexpr std::array call_names{"",
                                "cudaLaunchKernel_v7000",
                                "cudaDeviceSynchronize_v3020",
                                "cudaMalloc_v3020",
                                "cudaFree_v3020",
                                "cudaGetDevice_v3020",
                                "cudaGraphLaunch_v10000"};
constexpr CUpti_CallbackId make_context_id = 1;  // The one call of the driver's.
constexpr std::uint64_t all_memory = 8ULL << 30U;

struct State {
  std::mutex mutex;
  std::vector<Record> records;
  std::set<CUpti_ActivityKind> enabled;
  std::set<CUpti_CallbackId> enabled_calls;
  bool cuda_runs = false;
  bool records_single_calls = false;
  std::atomic<bool> setting_up{false};
  std::atomic<bool> tells_of_contexts{false};
  /// The real one does this to a thread that is inside a call when that call is turned off.
  std::atomic<bool> repeats_one_id{false};
  CUpti_CallbackFunc callback = nullptr;
  void* user = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::atomic<std::uint32_t> correlation{0};
  std::atomic<std::uint64_t> busy_until{0};
  std::atomic<bool> enabling{false};
  std::atomic<bool> crashes_in_flush{false};
  std::array<std::atomic<bool>, call_names.size()> callback_on{};
  std::map<std::uint64_t, std::uint64_t> blocks;
  std::uint64_t allocated = 0;
  std::atomic<bool> hung{false};
  std::atomic<bool> taken_over{false};
  std::atomic<int> flushes{0};
  std::atomic<bool> doomed{false};  // A kernel has faulted, though no call has said so yet.
  bool copies_were_turned_off = false;
  int error = 0;
  pid_t pid = getpid();
};
State& state = *new State;

std::uint64_t now() {
  return static_cast<std::uint64_t>(
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
}

void crash() {
  *static_cast<volatile int*>(std::getenv("A_VARIABLE_THAT_IS_NOT_SET") != nullptr ? &state.error : nullptr) = 1;
}

void keep(const Record& record) {
  if (state.pid != getpid()) return;
  const std::lock_guard lock(state.mutex);
  const bool alone = record.call.kind == CUPTI_ACTIVITY_KIND_RUNTIME && state.records_single_calls &&
                     state.enabled_calls.count(record.call.cbid) != 0;
  if (alone || state.enabled.count(record.call.kind) != 0) state.records.push_back(record);
}

template <typename Body>
int make_call(CUpti_CallbackId id, Body body, const void* arguments = nullptr) {
  CUpti_CallbackData data{};
  data.functionParams = arguments;
  data.correlationId = state.repeats_one_id ? state.correlation.load() : ++state.correlation;
  data.functionReturnValue = &state.error;
  const auto call_back = [&](CUpti_ApiCallbackSite site) {
    data.callbackSite = site;
    if (state.callback_on[id]) state.callback(state.user, CUPTI_CB_DOMAIN_RUNTIME_API, id, &data);
  };
  call_back(CUPTI_API_ENTER);
  Record record{};
  record.call = {CUPTI_ACTIVITY_KIND_RUNTIME, id, now(), 0, 0, static_cast<std::uint32_t>(syscall(SYS_gettid)),
                 data.correlationId,          0};
  body(data.correlationId);
  record.call.end = now();
  record.call.returnValue = static_cast<std::uint32_t>(state.error);
  keep(record);
  call_back(CUPTI_API_EXIT);
  return state.error;
}

void describe_the_gpu() {
  Record record{};
  record.room = {};
  record.device.kind = CUPTI_ACTIVITY_KIND_DEVICE;
  record.device.uuid.bytes[3] = 1;  // As the double of NVML numbers its first GPU.
  record.device.globalMemorySize = all_memory;
  record.device.name = std::getenv("DOUBLE_GPU_NAME");
  keep(record);
}

void describe_block(std::uint32_t correlation, std::uint64_t address, CUpti_ActivityMemoryOperationType operation) {
  Record record{};
  record.room = {};
  record.memory.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
  record.memory.memoryOperationType = operation;
  record.memory.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  record.memory.correlationId = correlation;
  record.memory.address = address;
  record.memory.bytes = state.blocks.at(address);
  record.memory.timestamp = now();
  keep(record);
}

CUptiResult set_enabled(CUpti_ActivityKind kind, bool on) {
  if (state.setting_up) crash();
  const std::lock_guard lock(state.mutex);
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && !on && std::getenv("DOUBLE_DEADLOCKS") != nullptr) pause();
  if (kind == CUPTI_ACTIVITY_KIND_RUNTIME && !on) state.repeats_one_id = true;
  // The real one faults now and then.
  if (kind == CUPTI_ACTIVITY_KIND_MEMCPY && std::exchange(state.copies_were_turned_off, !on) && on) crash();
  if (on) state.enabled.insert(kind);
  if (!on) state.enabled.erase(kind);
  if (kind == CUPTI_ACTIVITY_KIND_RUNTIME) state.records_single_calls = false;
  return CUPTI_SUCCESS;
}

void set_up_for(int milliseconds) {
  state.setting_up = milliseconds > 0;
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
  state.setting_up = false;
}

}  // namespace

extern "C" {

void double_crash_in_flush() { state.crashes_in_flush = true; }

void double_init() {
  if (state.callback == nullptr) state.pid = getpid();
  if (const char* node = std::getenv("DOUBLE_DEVICE_NODE")) open(node, O_RDONLY);
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  if (void* library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr)
    reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
  describe_the_gpu();
  if (const char* time = std::getenv("DOUBLE_INIT_MS")) set_up_for(std::atoi(time));
  if (state.callback != nullptr)
    state.callback(state.user, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, nullptr);
  const std::lock_guard lock(state.mutex);
  state.cuda_runs = true;
}

void double_make_context(int milliseconds) {
  CUpti_CallbackData data{};
  for (const auto site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    data.callbackSite = site;
    if (state.tells_of_contexts) state.callback(state.user, CUPTI_CB_DOMAIN_DRIVER_API, make_context_id, &data);
    if (site == CUPTI_API_ENTER) set_up_for(milliseconds);
  }
}

/// 4 while kernels are on, and 1 more while all calls are.
int double_costly_kinds() {
  const std::lock_guard lock(state.mutex);
  return static_cast<int>(4 * state.enabled.count(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) +
                          state.enabled.count(CUPTI_ACTIVITY_KIND_RUNTIME));
}

bool double_is_setting_up() { return state.setting_up; }

void double_take_over() { state.taken_over = true; }

void double_wait_for_flush() {
  for (const int before = state.flushes; state.request != nullptr && state.flushes < before + 3;) usleep(1000);
}

int double_launch(int microseconds) {
  return make_call(launch_id, [&](std::uint32_t correlation) {
    if (state.error != 0) return;
    if (microseconds == double_endless) state.hung = true;
    if (microseconds == double_illegal) state.doomed = true;
    if (state.doomed && std::getenv("CUDA_LAUNCH_BLOCKING") != nullptr) state.error = illegal_access;
    Record record{};
    record.room = {};
    record.kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    record.kernel.start = std::max(now(), state.busy_until.load());
    record.kernel.end = state.busy_until =
        record.kernel.start + static_cast<std::uint64_t>(std::max(0, microseconds)) * 1000;
    if (state.hung || state.doomed) record.kernel.start = record.kernel.end = 0;
    record.kernel.correlationId = correlation;
    record.kernel.name = microseconds == double_endless   ? "_Z7endlessv"
                         : microseconds == double_illegal ? "_Z7illegalv"
                                                          : "_Z4workv";
    if (static const char* const name = std::getenv("DOUBLE_KERNEL"); name != nullptr) record.kernel.name = name;
    keep(record);
    const char* blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
    while (blocking != nullptr && *blocking == '1' && now() < state.busy_until) std::this_thread::yield();
  });
}

int double_launch_graph(int nodes) {
  return make_call(graph_launch_id, [&](std::uint32_t correlation) {
    constexpr std::uint64_t length = 1800, gap = 500;
    state.busy_until = std::max(now(), state.busy_until.load());
    for (int node = 1; node <= nodes; ++node) {
      Record record{};
      record.room = {};
      record.kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
      record.kernel.start = state.busy_until + gap;
      record.kernel.end = state.busy_until = record.kernel.start + length;
      record.kernel.correlationId = correlation;
      record.kernel.graphId = 1;
      record.kernel.graphNodeId = static_cast<std::uint64_t>(node);
      record.kernel.name = "_Z4nodev";
      keep(record);
    }
    // Under CUPTI, the call for a large graph lasts for most of its run.
    while (now() + static_cast<std::uint64_t>(nodes) * gap < state.busy_until) std::this_thread::yield();
  });
}

int double_synchronize() {
  return make_call(synchronize_id, [](std::uint32_t /*correlation*/) {
    while (state.hung) pause();
    if (state.doomed) state.error = illegal_access;
    while (now() < state.busy_until) std::this_thread::yield();
  });
}

std::uint64_t double_allocate(std::uint64_t bytes) {
  constexpr int out_of_memory = 2;
  const std::array<std::uint64_t, 2> arguments{0, bytes};
  std::uint64_t address = 0;
  const auto allocate = [&](std::uint32_t correlation) {
    if (state.allocated + bytes > all_memory) return static_cast<void>(state.error = out_of_memory);
    address = correlation * all_memory;
    state.allocated += state.blocks[address] = bytes;
    describe_block(correlation, address, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION);
  };
  make_call(allocate_id, allocate, arguments.data());
  state.error = 0;
  return address;
}

void double_free(std::uint64_t address) {
  make_call(free_id, [&](std::uint32_t correlation) {
    describe_block(correlation, address, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE);
    state.allocated -= state.blocks.extract(address).mapped();
  });
}

CUptiResult cuptiGetVersion(uint32_t* version) {
  // The releases from 12.3 to 13.0 are treated with more care, whatever the headers here are.
  *version = CUPTI_API_VERSION;
  if (*version > 20) *version = 130001;
  if (std::getenv("DOUBLE_DEADLOCKS") != nullptr) *version = 24;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiGetTimestamp(uint64_t* time) {
  *time = now();
  return CUPTI_SUCCESS;
}
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void* user) {
  // A copy in a folder named "working" always starts.
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&now), &self);
  const char* error =
      std::strstr(self.dli_fname, "/working/") == nullptr ? std::getenv("DOUBLE_CUPTI_ERROR") : nullptr;
  if (error != nullptr && std::string_view(error) == "crash") crash();
  if (error != nullptr) return static_cast<CUptiResult>(std::atoi(error));
  if (const char* node = std::getenv("DOUBLE_PROFILING_NODE"); node != nullptr && access(node, W_OK) != 0) crash();
  if (const char* time = std::getenv("DOUBLE_SUBSCRIBE_MS")) set_up_for(std::atoi(time));
  state.callback = callback;
  state.user = user;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  const bool driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
  if (driver ? id != make_context_id : id >= call_names.size()) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = driver ? "cuDevicePrimaryCtxRetain" : call_names[id];
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  state.request = request;
  state.complete = complete;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  while (state.pid != getpid()) pause();  // The real one hangs in a forked child.
  if (state.crashes_in_flush) crash();
  ++state.flushes;
  std::unique_lock lock(state.mutex);
  // It withholds a buffer that has one unfinished record.
  if (state.taken_over || (state.hung && flags != CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)) return CUPTI_SUCCESS;
  const auto records = std::exchange(state.records, {});
  lock.unlock();
  for (std::size_t done = 0; done < records.size();) {
    std::uint8_t* buffer = nullptr;
    std::size_t size = 0;
    std::size_t most = 0;
    state.request(&buffer, &size, &most);
    const auto count = std::min(records.size() - done, size / sizeof(Record));
    std::memcpy(buffer, &records[done], count * sizeof(Record));
    state.complete(nullptr, 0, buffer, size, count * sizeof(Record));
    done += count;
  }
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t filled, CUpti_Activity** record) {
  auto* next = *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + sizeof(Record);
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return next < buffer + filled ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  *dropped = std::getenv("DOUBLE_CUPTI_DROPS") != nullptr ? 1 : 0;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return set_enabled(kind, true); }
CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
  set_enabled(kind, true);
  if (kind == CUPTI_ACTIVITY_KIND_DEVICE) describe_the_gpu();
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return set_enabled(kind, false); }
#ifndef DOUBLE_OF_OLD_CUPTI
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t on) {
  const std::lock_guard lock(state.mutex);
  state.records_single_calls |= !state.cuda_runs;
  if (on != 0) state.enabled_calls.insert(id);
  if (on == 0) state.enabled_calls.erase(id);
  if (on == 0 && state.cuda_runs) state.repeats_one_id = true;
  return CUPTI_SUCCESS;
}
#endif
CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (state.enabling.exchange(true)) std::abort();  // The real one's header forbids two calls at once.
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) state.callback_on.at(id) = on != 0;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) state.tells_of_contexts = on != 0;
  std::this_thread::yield();
  state.enabling = false;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }
CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream, uint8_t, uint32_t*) { return CUPTI_ERROR_INVALID_STREAM; }

}  // extern "C"
