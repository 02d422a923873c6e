// The fake driver's entry points for modules, kernels and events. Work is done when it is queued.
#include <algorithm>

#include "support/fake_cuda/state.hpp"

namespace fake_cuda {
namespace {

constexpr int error_not_found = 500;

template <class Object>
bool holds(const std::list<Object>& objects, const Object* wanted) {
  return std::ranges::any_of(objects, [&](const Object& each) { return &each == wanted; });
}

template <class Object>
int remove(std::list<Object>& objects, const Object* doomed) {
  const auto removed = objects.remove_if([&](const Object& each) { return &each == doomed; });
  return removed == 1 ? cu::success : refuse("destroying an object of another context");
}

}  // namespace

extern "C" {

int cuEventCreate(cu::event* event, unsigned /*flags*/) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    *event = &context.events.emplace_back();
    return cu::success;
  });
}

int cuEventRecord(cu::event event, cu::stream stream) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    if (!holds(context.events, event)) return refuse("an event of another context");
    event->recorded_in = stream;
    return cu::success;
  });
}

int cuStreamWaitEvent(cu::stream stream, cu::event event, unsigned /*flags*/) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    if (!holds(context.events, event)) return refuse("an event of another context");
    state.waits.emplace(stream, event->recorded_in);
    return cu::success;
  });
}

int cuEventDestroy_v2(cu::event event) {
  return call_in_context(
      __func__, [&](cu::context_object& context) { return remove(context.events, event); });
}

int cuModuleLoadData(cu::module_handle* loaded, const void* image) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    *loaded = &context.modules.emplace_back();
    (*loaded)->image = image;
    return cu::success;
  });
}

int cuModuleLoad(cu::module_handle* loaded, const char* path) {
  return cuModuleLoadData(loaded, path);
}

int cuModuleLoadFatBinary(cu::module_handle* loaded, const void* image) {
  return cuModuleLoadData(loaded, image);
}

int cuModuleLoadDataEx(cu::module_handle* loaded, const void* image, unsigned, int*, void**) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    *loaded = &context.modules.emplace_back();
    (*loaded)->image = image;
    return cu::success;
  });
}

// Like a real one, it has only so much to give.
int cuCtxSetLimit(int limit, std::size_t value) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    if (limit == cu::limit_stack_size && value > greatest_stack) return error_invalid_value;
    if (value > state.description.total_bytes) return error_out_of_memory;
    context.limits[limit] = value;
    return cu::success;
  });
}

int cuCtxGetLimit(std::size_t* value, int limit) {
  return call(__func__, [&] {
    if (this_thread().contexts.empty()) return error_invalid_context;
    *value = this_thread().contexts.back()->limits[limit];
    return cu::success;
  });
}

int cuStreamQuery(cu::stream /*stream*/) {
  return call_in_context(__func__, [](cu::context_object&) { return cu::success; });
}

int cuEventQuery(cu::event /*event*/) {
  return call_in_context(__func__, [](cu::context_object&) { return cu::success; });
}

int cuModuleUnload(cu::module_handle loaded) {
  return call_in_context(
      __func__, [&](cu::context_object& context) { return remove(context.modules, loaded); });
}

int cuModuleGetFunction(cu::function* function, cu::module_handle loaded, const char* name) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    if (!holds(context.modules, loaded)) return refuse("a module of another context");
    const auto defined = state.kernels.find(name);
    if (defined == state.kernels.end()) return error_not_found;
    *function = &loaded->functions.emplace_back(cu::function_object{defined->second});
    return cu::success;
  });
}

int cuFuncGetModule(cu::module_handle* home, cu::function function) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    for (cu::module_object& each : context.modules) {
      if (holds(each.functions, function)) *home = &each;
    }
    return cu::success;
  });
}

int cuModuleGetGlobal_v2(cu::address* start, std::size_t* bytes, cu::module_handle loaded,
                         const char* name) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    if (!holds(context.modules, loaded)) return refuse("a module of another context");
    // The fake runs no machine code, so it has no table of functions.
    if (std::string_view(name) == "lanemalloc_functions") return error_not_found;
    if (start != nullptr) *start = reinterpret_cast<cu::address>(&loaded->globals[name]);
    if (bytes != nullptr) *bytes = sizeof(cu::address);
    return cu::success;
  });
}

int cuLaunchKernel(cu::function function, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned, unsigned, cu::stream /*stream*/, void** arguments, void** /*extra*/) {
  kernel body;
  const int status = call_in_context(__func__, [&](cu::context_object& context) {
    const auto has_it = [&](const cu::module_object& in) { return holds(in.functions, function); };
    if (!std::ranges::any_of(context.modules, has_it)) return refuse("a kernel of another context");
    body = function->body;
    return cu::success;
  });
  if (status == cu::success) body(arguments);
  return status;
}

// It runs nothing.
int cuLaunchCooperativeKernelMultiDevice(void* /*launches*/, unsigned /*count*/, unsigned) {
  return call(__func__, [] { return cu::success; });
}

int cuMemsetD32Async(cu::address start, unsigned value, std::size_t count, cu::stream /*stream*/) {
  return call_in_context(__func__, [&](cu::context_object&) {
    std::fill_n(reinterpret_cast<unsigned*>(start), count, value);
    return cu::success;
  });
}

}  // extern "C"
}  // namespace fake_cuda
