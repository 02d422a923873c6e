// A program's own use of the driver's linker. It gets the output that it would get anyway, which it
// may keep for runs without lanemalloc; the inputs are only noted, to be linked a second time.

#include <cstring>
#include <map>
#include <mutex>

#include "common/file.hpp"
#include "common/immortal.hpp"
#include "preload/hooks.hpp"
#include "preload/jit_options.hpp"
#include "preload/relinker.hpp"
#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
namespace {

struct link_record {
  std::vector<jit_option> options;
  std::vector<link_input> inputs;
};

using link_records = std::map<CUlinkState, link_record>;

struct open_links {
  std::mutex mutex;
  link_records records;
};

// If `change` throws, the record would be incomplete, so it goes. The output is then a module
// without PTX like any other.
template <class Change>
void update(CUlinkState state, Change change) noexcept {
  open_links& links = immortal<open_links>();
  const std::scoped_lock lock(links.mutex);
  try {
    change(links.records);
  } catch (const std::exception&) {
    links.records.erase(state);
  }
}

void forget(CUlinkState state) noexcept {
  update(state, [&](link_records& records) { records.erase(state); });
}

// `read()` gives the input's bytes.
template <class Read>
void note_input(CUlinkState state, CUjitInputType type, Read read, unsigned count,
                CUjit_option* names, void** values) noexcept {
  try {
    link_input input{
        .type = type, .bytes = read(), .options = compilation_options(count, names, values)};
    if (type == CU_JIT_INPUT_PTX) input.bytes.resize(std::strlen(input.bytes.c_str()));
    update(state, [&](link_records& records) {
      link_record& record = records.at(state);
      input.options.insert(input.options.begin(), record.options.begin(), record.options.end());
      record.inputs.push_back(std::move(input));
    });
  } catch (const std::exception&) {
    forget(state);
  }
}

}  // namespace
}  // namespace lanemalloc::detail

namespace detail = lanemalloc::detail;

extern "C" {

CUresult cuLinkCreate_v2(unsigned count, CUjit_option* names, void** values, CUlinkState* state) {
  const CUresult status = LANEMALLOC_DRIVER(cuLinkCreate_v2)(count, names, values, state);
  if (status != CUDA_SUCCESS) return status;
  detail::update(*state, [&](detail::link_records& records) {
    records[*state] = {.options = detail::compilation_options(count, names, values), .inputs = {}};
  });
  return status;
}

CUresult cuLinkAddData_v2(CUlinkState state, CUjitInputType type, void* data, size_t size,
                          const char* name, unsigned count, CUjit_option* names, void** values) {
  const CUresult status =
      LANEMALLOC_DRIVER(cuLinkAddData_v2)(state, type, data, size, name, count, names, values);
  const auto read = [&] { return std::string(static_cast<const char*>(data), size); };
  if (status == CUDA_SUCCESS) detail::note_input(state, type, read, count, names, values);
  return status;
}

CUresult cuLinkAddFile_v2(CUlinkState state, CUjitInputType type, const char* path, unsigned count,
                          CUjit_option* names, void** values) {
  const CUresult status =
      LANEMALLOC_DRIVER(cuLinkAddFile_v2)(state, type, path, count, names, values);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `note_input` catches it.
  const auto read = [&] { return detail::read_file(path).value(); };
  if (status == CUDA_SUCCESS) detail::note_input(state, type, read, count, names, values);
  return status;
}

CUresult cuLinkComplete(CUlinkState state, void** output, size_t* size) {
  std::size_t own_size = 0;
  if (size == nullptr) size = &own_size;
  const CUresult status = LANEMALLOC_DRIVER(cuLinkComplete)(state, output, size);
  detail::link_records::node_type record;
  detail::update(state, [&](detail::link_records& records) { record = records.extract(state); });
  if (status == CUDA_SUCCESS && record && output != nullptr) {
    detail::relink_ahead(record.mapped().inputs, {static_cast<const char*>(*output), *size});
  }
  return status;
}

CUresult cuLinkDestroy(CUlinkState state) {
  detail::forget(state);
  return LANEMALLOC_DRIVER(cuLinkDestroy)(state);
}

}  // extern "C"
