#include "standalone/host/program_output.hpp"

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "host_calls/builtin_calls.hpp"
#include "standalone/host/formatter.hpp"

namespace lanemalloc::detail::standalone {

void program_output::serve(host_request& request) {
  const std::scoped_lock lock(mutex_);
  request.for_each_lane([&](unsigned lane) { serve_lane(request, lane); });
  write_ready();
}

void program_output::start_phase(bool is_shared) {
  const std::scoped_lock lock(mutex_);
  release_all();
  is_shared_ = is_shared;
}

void program_output::close() {
  const std::scoped_lock lock(mutex_);
  release_all();
  is_closed_ = true;
}

void program_output::serve_lane(host_request& request, unsigned lane) {
  rpc::message_reader reader(request.received(lane));
  const auto header = reader.take<text_header>();
  std::string text;
  int length = EOF;
  try {
    text = header.is_format ? format_message(reader.rest()) : std::string(reader.rest());
    length = static_cast<int>(std::min<std::size_t>(text.size(), INT_MAX));
  } catch (const std::invalid_argument& failure) {
    if (!std::exchange(has_reported_format_, true)) {
      std::fprintf(stderr, "lanemalloc: %s\n", failure.what());
    }
  }
  request.send(lane, &length, sizeof length);
  if (header.target == text_target::caller) {
    request.send(lane, text.data(), text.size());
  } else if (!is_closed_) {
    add(header, text);
  }
}

void program_output::add(const text_header& header, std::string_view text) {
  stream& to = streams_.at(static_cast<std::size_t>(header.target));
  const bool holds = is_shared_ && !header.flushes;
  const std::size_t finished = holds ? text.rfind('\n') + 1 : text.size();
  if (finished != 0 || !holds) {
    if (const auto start = to.unfinished.extract(header.thread)) to.ready += start.mapped();
    to.ready += text.substr(0, finished);
  }
  if (finished != text.size()) to.unfinished[header.thread] += text.substr(finished);
}

void program_output::release_all() {
  for (stream& each : streams_) {
    for (const auto& [thread, text] : std::exchange(each.unfinished, {})) each.ready += text;
  }
  write_ready();
}

// The server's thread takes no signal, so a closed pipe has to be noticed here.
void program_output::write_ready() {
  const std::array files{stdout, stderr};
  for (std::size_t index = 0; index < streams_.size(); ++index) {
    if (streams_[index].ready.empty()) continue;
    try {
      write_through(files[index], std::exchange(streams_[index].ready, {}));
    } catch (const std::system_error& failure) {
      if (failure.code() == std::errc::broken_pipe) std::_Exit(128 + SIGPIPE);
      std::fprintf(stderr, "lanemalloc: %s\n", failure.what());
      std::_Exit(EXIT_FAILURE);
    }
  }
}

}  // namespace lanemalloc::detail::standalone
