#pragma once

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host.hpp>
#include <cstdint>
#include <string>
#include <system_error>
#include <thread>

namespace chunkrun {

/// The cores that this process may run on.
int host_core_count();

/// Throws an Error that names any tight limits, if the system has no thread to give.
template <class Work>
std::jthread start_thread(Work work) try {
  return std::jthread(std::move(work));
} catch (const std::system_error& error) {
  throw Error("cannot start a thread: " + error.code().message() + "." + note_on_tight_limits());
}

}  // namespace chunkrun
