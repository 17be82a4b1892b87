#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <chunkrun/api/choices.hpp>
#include <chunkrun/api/json.hpp>
#include <chunkrun/chunkrun.hpp>
#include <memory>

/// Living beside the interpreter. The library's threads may need the GIL to read a Python array, so
/// nothing may wait for them while it is held.
namespace chunkrun::python {

namespace nb = nanobind;

/// Unlike nanobind's, it does not abort the process if the interpreter has ended meanwhile.
class GilRelease {
 public:
  GilRelease() = default;
  ~GilRelease();
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

using WithoutGil = nb::call_guard<GilRelease>;

template <class Work>
auto without_gil(Work work) {
  const GilRelease released;
  return work();
}

/// Something of the library's that a Python object owns, and whose destructor may wait.
template <class Value>
class Owned {
 public:
  explicit Owned(std::unique_ptr<Value> value) : value_(std::move(value)) {}
  explicit Owned(Value value) : value_(std::make_unique<Value>(std::move(value))) {}
  Owned(Owned&&) noexcept = default;
  Owned& operator=(Owned&&) = delete;

  ~Owned() {
    // A forked child lacks the threads that it would wait for, and would discard its parent's
    // drafts.
    if (process_ != getpid()) static_cast<void>(value_.release());
    if (value_) without_gil([&] { value_.reset(); });
  }

  Value& operator*() const { return *value_; }
  Value* operator->() const { return value_.get(); }

 private:
  std::unique_ptr<Value> value_;
  pid_t process_ = getpid();
};

/// A Python object that any thread may copy or drop.
using Reference = std::shared_ptr<PyObject>;
Reference reference_to(nb::handle object);

/// Carries an exception from a Python callback through the library, to be raised again.
class CallbackError : public Error {
 public:
  explicit CallbackError(const nb::python_error& error);
  Reference exception;
};

/// Calls `work` with the GIL, from any thread.
template <class Work>
auto with_gil(Work work) {
  if (Py_IsInitialized() == 0) throw Cancelled();
  const nb::gil_scoped_acquire held;
  try {
    return work();
  } catch (const nb::python_error& error) {
    throw CallbackError(error);
  }
}

/// Files may hold any bytes. Those that are not UTF-8 become lone surrogates, as in os.fsdecode().
nb::str to_python(std::string_view text);
std::string text_of(nb::handle text);

void translate_errors();

}  // namespace chunkrun::python
