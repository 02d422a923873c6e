// The fake driver's entry points for devices, contexts and streams.
#include <utility>

#include "support/fake_cuda/state.hpp"

namespace fake_cuda {
namespace {

int store(auto* out, auto value) {
  *out = value;
  return cu::success;
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) {
  return call(__func__, [] { return cu::success; });
}

int cuGetErrorName(int code, const char** name) {
  if (code == error_out_of_memory) return store(name, "CUDA_ERROR_OUT_OF_MEMORY");
  if (code == error_no_device) return store(name, "CUDA_ERROR_NO_DEVICE");
  if (code == error_unknown) return store(name, "CUDA_ERROR_UNKNOWN");
  return error_invalid_value;
}

int cuDeviceGetCount(int* count) {
  return call(__func__, [&] { return store(count, device_count); });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return call(__func__, [&] {
    const int architecture = state.description.architectures.at(device);
    if (attribute == cu::attribute_architecture_major) return store(value, architecture / 10);
    if (attribute == cu::attribute_architecture_minor) return store(value, architecture % 10);
    if (attribute == cu::attribute_host_node) {
      return state.description.cuda_version < 12020 ? error_invalid_value : store(value, -1);
    }
    if (attribute == cu::attribute_integrated) {
      return store(value, state.description.is_integrated ? 1 : 0);
    }
    if (attribute != cu::attribute_virtual_memory) return refuse("an unknown attribute");
    return store(value, state.description.virtual_memory ? 1 : 0);
  });
}

int cuDeviceCanAccessPeer(int* can, int user, int owner) {
  return call(__func__,
              [&] { return store(can, user != owner && state.description.are_peers ? 1 : 0); });
}

int cuDevicePrimaryCtxRetain(cu::context* context, int device) {
  return call(__func__, [&] {
    device_state& retained = state.devices.at(device);
    ++retained.retains;
    activate(retained.primary, device);
    return store(context, &retained.primary);
  });
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  return call(__func__, [&] {
    device_state& released = state.devices.at(device);
    if (released.retains == 0) return refuse("a release with no retain");
    if (--released.retains == 0 && !released.held_by_program) destroy(released.primary);
    return cu::success;
  });
}

int cuCtxGetCurrent(cu::context* context) {
  return call(__func__, [&] {
    const auto& stack = this_thread().contexts;
    return store(context, stack.empty() ? nullptr : stack.back());
  });
}

int cuCtxGetDevice(int* device) {
  return call(__func__, [&] {
    const auto& stack = this_thread().contexts;
    return stack.empty() ? error_invalid_context : store(device, stack.back()->device);
  });
}

int cuCtxGetId(cu::context context, unsigned long long* id) {
  return call(__func__, [&] {
    return context->id == 0 ? error_context_is_destroyed : store(id, context->id);
  });
}

int cuCtxPushCurrent_v2(cu::context context) {
  return call(__func__, [&] {
    this_thread().contexts.push_back(context);
    return cu::success;
  });
}

int cuCtxPopCurrent_v2(cu::context* context) {
  return call(__func__, [&] {
    auto& stack = this_thread().contexts;
    if (stack.empty()) return refuse("a pop with no push");
    *context = stack.back();
    stack.pop_back();
    return cu::success;
  });
}

int cuCtxSynchronize() {
  return call_in_context(__func__, [](cu::context_object&) { return cu::success; });
}

int cuThreadExchangeStreamCaptureMode(int* mode) {
  return call(__func__, [&] {
    std::swap(*mode, this_thread().capture_mode);
    return cu::success;
  });
}

int cuStreamCreate(cu::stream* stream, unsigned flags) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    if (flags != cu::stream_non_blocking) return refuse("a stream that waits for the default one");
    return store(stream, &context.streams.emplace_back());
  });
}

int cuStreamCreateWithPriority(cu::stream* stream, unsigned flags, int /*priority*/) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    if (flags != cu::stream_non_blocking) return refuse("a stream that waits for the default one");
    return store(stream, &context.streams.emplace_back());
  });
}

int cuStreamIsCapturing(cu::stream /*stream*/, int* status) {
  return call(__func__, [&] { return store(status, state.capturing ? 1 : 0); });
}

// These two only stand for the calls: set_capturing() says what others see.
int cuStreamBeginCapture_v2(cu::stream /*stream*/, int /*mode*/) { return cu::success; }
int cuStreamEndCapture(cu::stream /*stream*/, void** /*graph*/) { return cu::success; }

int cuStreamDestroy_v2(cu::stream stream) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    const auto removed = context.streams.remove_if([&](auto& each) { return &each == stream; });
    return removed == 1 ? cu::success : refuse("destroying a stream of another context");
  });
}

int cuStreamSynchronize(cu::stream stream) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    // The library never names the default stream itself, as Python does for its users.
    if (stream == reinterpret_cast<cu::stream>(1)) return cu::success;
    for (const cu::stream_object& each : context.streams) {
      if (&each == stream) return cu::success;
    }
    return refuse("waiting for a stream of another context, or for the default one");
  });
}

}  // extern "C"
}  // namespace fake_cuda
