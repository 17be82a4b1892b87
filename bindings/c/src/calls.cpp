#include "calls.hpp"

#include <fmt/format.h>

namespace chunkrun::c {
namespace {

constexpr const char* no_memory = "the host ran out of memory.";

thread_local std::string last_failure;
thread_local const char* last_message = "";

chunkrun_status noted(chunkrun_status status, const char* function, const char* message) noexcept {
  try {
    last_failure = fmt::format("{}: {}", function, message);
    last_message = last_failure.c_str();
  } catch (...) {
    last_message = no_memory;
  }
  return status;
}

}  // namespace

chunkrun_status note_failure(const char* function) noexcept try {
  throw;
} catch (const BadHandle& error) {
  return noted(CHUNKRUN_BAD_HANDLE, function, error.what());
} catch (const BudgetError& error) {
  return noted(CHUNKRUN_BUDGET_ERROR, function, error.what());
} catch (const UsageError& error) {
  return noted(CHUNKRUN_USAGE_ERROR, function, error.what());
} catch (const IoError& error) {
  return noted(CHUNKRUN_IO_ERROR, function, error.what());
} catch (const DeviceError& error) {
  return noted(CHUNKRUN_DEVICE_ERROR, function, error.what());
} catch (const Cancelled& error) {
  return noted(CHUNKRUN_CANCELLED, function, error.what());
} catch (const std::bad_alloc&) {
  return noted(CHUNKRUN_OUT_OF_MEMORY, function, no_memory);
} catch (const std::exception& error) {
  return noted(CHUNKRUN_OTHER_ERROR, function, error.what());
} catch (...) {
  return noted(CHUNKRUN_OTHER_ERROR, function, "a callback or a driver threw an exception.");
}

void refuse_null(const char* argument) {
  throw UsageError(fmt::format("{} cannot be null.", argument));
}

// The two list the types in the same order. C's start at 1, so that a zeroed struct has none.
ElementType from_c(chunkrun_type type) {
  if (type < CHUNKRUN_INT8 || type > CHUNKRUN_FLOAT64)
    throw UsageError(fmt::format("{} is not a type, such as CHUNKRUN_FLOAT32.", type));
  return static_cast<ElementType>(type - CHUNKRUN_INT8);
}

chunkrun_type to_c(ElementType type) {
  return static_cast<chunkrun_type>(type) + CHUNKRUN_INT8;
}

chunkrun_names lend(std::vector<std::string> texts) {
  thread_local std::vector<std::string> lent;
  thread_local std::vector<const char*> starts;
  lent = std::move(texts);
  starts.clear();
  for (const std::string& text : lent) starts.push_back(text.c_str());
  return {starts.data(), starts.size()};
}

std::span<const double> lend(std::vector<double> numbers) {
  thread_local std::vector<double> lent;
  return lent = std::move(numbers);
}

}  // namespace chunkrun::c

const char* chunkrun_last_message() {
  return chunkrun::c::last_message;
}

const char* chunkrun_version() {
  return CHUNKRUN_VERSION;
}
