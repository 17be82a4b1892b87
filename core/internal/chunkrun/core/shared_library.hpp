#pragma once

#include <dlfcn.h>

#include <memory>

namespace chunkrun {

/// A library that is loaded on first use. Its code stays in memory afterwards, since it may have
/// registered handlers for exit.
class SharedLibrary {
 public:
  /// If that fails, dlerror() has the reason.
  explicit SharedLibrary(const char* name)
      : handle_(dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE), dlclose) {}

  explicit operator bool() const { return handle_ != nullptr; }

  /// Null if the library or the function is missing.
  template <class Function>
  Function* find(const char* name) const {
    return handle_ ? reinterpret_cast<Function*>(dlsym(handle_.get(), name)) : nullptr;
  }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace chunkrun
