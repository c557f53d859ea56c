#include "python_threads.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <thread>
#include <unordered_map>

namespace gpudiag::tracer {
namespace {

using Object = void*;

/// What is used of Python's public API, all of which 3.8 has. It is looked up once: dlsym takes the loader's lock,
/// and a thread that holds that lock may be waiting for the GIL.
class Api {
 public:
  Api() {
    for (const char* name :
         {"Py_AddPendingCall",     "Py_DecRef",           "Py_IsInitialized",       "PyCFunction_NewEx",
          "PyCode_Addr2Line",      "PyErr_Clear",         "PyErr_ExceptionMatches", "PyEval_RestoreThread",
          "PyEval_SaveThread",     "PyExc_Exception",     "PyGILState_Ensure",      "PyGILState_Release",
          "PyImport_ImportModule", "PyLong_AsLong",       "PyLong_FromLong",        "PyLong_FromUnsignedLong",
          "PyObject_CallMethod",   "PyObject_CallObject", "PyObject_GetAttrString", "PyObject_GetItem",
          "PyObject_Size",         "PySys_GetObject",     "PyUnicode_AsUTF8"})
      whole_ &= (symbols_[name] = dlsym(RTLD_DEFAULT, name)) != nullptr;
  }

  bool whole() const { return whole_; }
  template <typename Type>
  Type* get(std::string_view name) const {
    return reinterpret_cast<Type*>(symbols_.at(name));
  }

 private:
  std::unordered_map<std::string_view, void*> symbols_;
  bool whole_ = true;
};

const Api* api = nullptr;

template <typename Result = Object, typename... Arguments>
Result python(std::string_view name, Arguments... arguments) {
  return api->get<Result(Arguments...)>(name)(arguments...);
}

void clear_error() { python<void>("PyErr_Clear"); }

using Reference = std::unique_ptr<void, void (*)(Object)>;
Reference own(Object object) { return {object, api->get<void(Object)>("Py_DecRef")}; }

Reference attribute(const Reference& object, const char* name) {
  auto value = own(object ? python("PyObject_GetAttrString", object.get(), name) : nullptr);
  if (!value) clear_error();
  return value;
}

std::string text_of(const Reference& object) {
  const char* text = object ? python<const char*>("PyUnicode_AsUTF8", object.get()) : nullptr;
  clear_error();
  return text != nullptr ? text : "";
}

// Python ends any thread that asks for the GIL while it shuts down. So sampling is allowed only while a hook of
// ours is registered with its atexit module, and that hook waits for a sample that is under way.
std::atomic<pid_t> allowed_in{0};
std::atomic<bool> sampling{false};

Object stop_sampling(Object /*self*/, Object /*arguments*/) {
  if (allowed_in.exchange(0) == getpid()) {
    Object thread = python("PyEval_SaveThread");
    for (int waits = 0; sampling && waits < 2000; ++waits) std::this_thread::sleep_for(1ms);
    python<void>("PyEval_RestoreThread", thread);
  }
  return python("PyLong_FromLong", 0L);
}

int register_exit_hook(void* /*unused*/) {
  constexpr int no_arguments = 4;
  static struct {
    const char* name;
    Object (*function)(Object, Object);
    int flags;
    const char* doc;
  } hook{"gpudiag_stop_sampling", stop_sampling, no_arguments, nullptr};
  const auto module = own(python("PyImport_ImportModule", "atexit"));
  const auto function = own(module ? python("PyCFunction_NewEx", &hook, Object{}, Object{}) : nullptr);
  auto* call = api->get<Object(Object, const char*, const char*, ...)>("PyObject_CallMethod");
  if (function && own(call(module.get(), "register", "O", function.get()))) {
    allowed_in = getpid();
    return 0;
  }
  // A KeyboardInterrupt that arrived meanwhile is the program's.
  if (python<int>("PyErr_ExceptionMatches", *api->get<Object>("PyExc_Exception")) == 0) return -1;
  clear_error();
  return 0;
}

/// 0 if the offset is not one of this code's.
int line_at(const Reference& code, int offset) {
  const auto instructions = attribute(code, "co_code");
  const bool inside =
      instructions && offset >= 0 && offset < python<std::ptrdiff_t>("PyObject_Size", instructions.get());
  return inside ? std::max(0, python<int>("PyCode_Addr2Line", code.get(), offset)) : 0;
}

/// The code that samples have met, kept alive so that its address stays its own. The GIL guards it.
std::unordered_map<const void*, Reference>& known_code() {
  static auto* const known = new std::unordered_map<const void*, Reference>;
  return *known;
}

Stack::Script script_of(const Reference& code, long line) {
  return {text_of(attribute(code, "co_name")), text_of(attribute(code, "co_filename")),
          static_cast<int>(std::max(0L, line))};
}

std::vector<Stack::Script> frames_at(const std::vector<PythonFrame>& glimpse) {
  std::vector<Stack::Script> frames;
  for (const auto& frame : glimpse) {
    const auto code = known_code().find(frame.code);
    if (const int line = code != known_code().end() ? line_at(code->second, frame.offset) : 0)
      frames.push_back(script_of(code->second, line));
  }
  return frames;
}

std::vector<Stack::Script> frames_now(unsigned long thread) {
  constexpr std::size_t most_known = 4096;
  std::vector<Stack::Script> frames;
  Object function = python("PySys_GetObject", "_current_frames");
  const auto all = own(function != nullptr ? python("PyObject_CallObject", function, Object{}) : nullptr);
  const auto key = own(all ? python("PyLong_FromUnsignedLong", thread) : nullptr);
  auto frame = own(key ? python("PyObject_GetItem", all.get(), key.get()) : nullptr);
  clear_error();
  while (frames.size() < PythonStack::max_depth) {
    auto code = attribute(frame, "f_code");
    const auto line = attribute(frame, "f_lineno");
    if (!code || !line) break;
    const long number = python<long>("PyLong_AsLong", line.get());
    clear_error();
    frames.push_back(script_of(code, number));
    if (const void* address = code.get(); known_code().size() < most_known)
      known_code().try_emplace(address, std::move(code));
    frame = attribute(frame, "f_back");
  }
  return frames;
}

}  // namespace

void offer_python_sampling() {
  api = new Api;
  if (!api->whole() || python<int>("Py_IsInitialized") == 0) return;
  python<int>("Py_AddPendingCall", &register_exit_hook, Object{});
}

std::vector<Stack::Script> python_stack_of(unsigned long thread, const std::vector<PythonFrame>& glimpse) {
  struct Gil {
    std::optional<int> state;
    Gil() {
      sampling = true;
      if (allowed_in != 0 && python<int>("Py_IsInitialized") != 0) state = python<int>("PyGILState_Ensure");
    }
    ~Gil() {
      if (state) python<void>("PyGILState_Release", *state);
      sampling = false;
    }
  } const gil;
  if (!gil.state) return {};
  auto now = frames_now(thread);
  return glimpse.empty() ? now : frames_at(glimpse);
}

}  // namespace gpudiag::tracer
