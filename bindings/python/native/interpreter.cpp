#include "interpreter.hpp"

namespace chunkrun::python {
namespace {

template <class Kind>
bool is(const Error& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

const char* class_of(const Error& error) {
  if (is<BudgetError>(error)) return "BudgetError";
  if (is<UsageError>(error)) return "UsageError";
  if (is<DeviceMemoryError>(error)) return "DeviceMemoryError";
  if (is<DeviceError>(error)) return "DeviceError";
  if (is<IoError>(error)) return "IoError";
  return is<Cancelled>(error) ? "Cancelled" : "Error";
}

void raise(nb::handle exception) {
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

}  // namespace

// Before 3.14, Python ends a daemon thread that returns to it late by unwinding its stack, which a
// destructor cannot pass on. The thread sleeps until the process ends instead.
GilRelease::~GilRelease() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    while (true) pause();
  }
}

Reference reference_to(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            // Once the interpreter is ending, a thread that asks for the GIL never gets it.
            if (Py_IsInitialized() == 0) return;
            const nb::gil_scoped_acquire gil;
            Py_DECREF(held);
          }};
}

CallbackError::CallbackError(const nb::python_error& error)
    : Error(text_of(nb::repr(error.value()))), exception(reference_to(error.value())) {}

nb::str to_python(std::string_view text) {
  PyObject* const decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

std::string text_of(nb::handle text) {
  PyObject* const encoded = PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape");
  if (encoded == nullptr) throw nb::python_error();
  const auto bytes = nb::steal<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const CallbackError& error) {
      raise(error.exception.get());
    } catch (const Error& error) {
      const nb::module_ errors = nb::module_::import_("chunkrun._errors");
      const nb::object exception =
          errors.attr(class_of(error))(errors.attr("reworded")(to_python(error.what())));
      exception.attr("step") = error.step();
      if (const auto* budget = dynamic_cast<const BudgetError*>(&error))
        exception.attr("smallest_budget") = budget->smallest_budget();
      raise(exception);
    }
  });
}

}  // namespace chunkrun::python
