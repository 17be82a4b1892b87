#pragma once

#include <chunkrun/paging/manager_options.hpp>

namespace chunkrun {

/// The ceilings that a device's hardware sets, in bytes a second.
struct DeviceRates {
  /// A copy within the device, counting bytes read plus bytes written.
  double copy = 0;
  /// The link, used as a manager would use it. All are 0 with Transfer::shared.
  double upload = 0;
  double download = 0;
  double each_way_at_once = 0;
  Transfer transfer = Transfer::automatic;
};

/// Measures the best of several copies. It briefly takes up to 4 GiB on the device, outside any
/// manager's budget, and 512 MiB on the host.
DeviceRates measure_rates(const DeviceInfo& device, Transfer transfer = Transfer::automatic);

}  // namespace chunkrun
