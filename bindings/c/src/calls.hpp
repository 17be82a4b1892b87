#pragma once

#include <chunkrun/chunkrun.h>

#include <cfenv>
#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/error.hpp>
#include <span>
#include <string>
#include <vector>

/// What every function of the C API does on its way in and out.
namespace chunkrun::c {

class BadHandle : public UsageError {
 public:
  using UsageError::UsageError;
};

/// Sets aside the caller's traps, rounding mode and flushing of denormals. The threads that the
/// library and the driver start would inherit them, and Fortran programs often have traps on.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultArithmetic() { std::fesetenv(&callers_); }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;

 private:
  std::fenv_t callers_{};
};

/// The status of the exception that is being handled, whose message becomes this thread's last.
chunkrun_status note_failure(const char* function) noexcept;

/// Does the work of one function of the API, and turns any exception into a status.
template <class Work>
chunkrun_status guarded(const Work& work, const char* function = __builtin_FUNCTION()) noexcept {
  const DefaultArithmetic arithmetic;
  try {
    work();
    return CHUNKRUN_OK;
  } catch (...) {
    return note_failure(function);
  }
}

[[noreturn]] void refuse_null(const char* argument);

template <class Pointee>
Pointee* required(Pointee* pointer, const char* argument) {
  if (pointer == nullptr) refuse_null(argument);
  return pointer;
}

/// The caller's array, which may be null only if it is empty.
template <class Item>
std::span<Item> array_at(Item* first, std::size_t count, const char* argument) {
  return {count == 0 ? first : required(first, argument), count};
}

template <class Item>
std::vector<Item> copy_of(const Item* first, std::size_t count, const char* argument) {
  const std::span<const Item> items = array_at(first, count, argument);
  return {items.begin(), items.end()};
}

/// The place for a result. Take it first, so that it is zero if the call fails.
template <class Value>
Value& cleared(Value* result) {
  return *required(result, "the place for the result") = Value{};
}

ElementType from_c(chunkrun_type type);
chunkrun_type to_c(ElementType type);

/// These keep a result until the thread next lends one.
chunkrun_names lend(std::vector<std::string> texts);
std::span<const double> lend(std::vector<double> numbers);

}  // namespace chunkrun::c
