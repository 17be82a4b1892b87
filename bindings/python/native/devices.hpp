#pragma once

#include "keywords.hpp"

namespace chunkrun::python {

/// The options about devices and budgets, which can be used without the GIL.
struct DeviceKeywords {
  DeviceKeywords(const Keywords& keywords, const Call& call);

  std::string selection;
  std::optional<std::string> device_memory;
  /// All the rest.
  ManagerOptions options;
};

/// The machine's devices, with the contexts that keep their programs from call to call.
/// Thread-safe.
class Devices {
 public:
  const std::vector<DeviceInfo>& available() const { return available_; }
  ManagerOptions manager_options(const DeviceKeywords& keywords,
                                 const std::function<DeviceNeeds()>& needs = nullptr);

 private:
  std::vector<DeviceInfo> available_ = find_devices();
  std::mutex mutex_;
  /// By the indices of their devices.
  std::map<std::vector<int>, std::vector<std::shared_ptr<Context>>> contexts_;
};

}  // namespace chunkrun::python
