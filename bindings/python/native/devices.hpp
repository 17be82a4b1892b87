#pragma once

#include <chunkrun/core/host.hpp>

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

/// The machine's devices, with what is kept on them from call to call. Thread-safe.
class Devices {
 public:
  const std::vector<DeviceInfo>& available() const { return available_; }
  const JobRunner& runner() const { return runner_; }
  ManagerOptions manager_options(const DeviceKeywords& keywords,
                                 const std::function<DeviceNeeds()>& needs = nullptr);

 private:
  std::vector<DeviceInfo> chosen_by(const DeviceKeywords& keywords,
                                    const std::function<DeviceNeeds()>& needs);

  std::vector<DeviceInfo> available_ = find_devices();
  /// Finding it reads several files.
  std::int64_t usual_host_budget_ = default_host_budget();
  std::mutex mutex_;
  /// By their selection, unless they depend on the work. Choosing searches for hidden drivers.
  std::map<std::string, std::vector<DeviceInfo>> choices_;
  /// By the indices of their devices. They hold the programs that have been built.
  std::map<std::vector<int>, std::vector<std::shared_ptr<Context>>> contexts_;
  JobRunner runner_;
};

}  // namespace chunkrun::python
