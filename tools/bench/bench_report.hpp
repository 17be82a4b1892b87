#pragma once

#include <chunkrun/paging/device_probe.hpp>

#include "bench/bench_measure.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {

/// All that a full benchmark measures.
struct BenchResults {
  DeviceRates rates;
  double roofline = 0;
  Measurement general;
  Measurement resident;
  Measurement paged;
  /// The resident run without its stop test, if it has one.
  std::optional<Measurement> untested;
  ReductionRates reductions;

  bool are_equal() const { return resident.checksums == paged.checksums; }
  bool resident_was_paged() const {
    return resident.device.evictions > 0 && resident.summary.plan.window_count > 1;
  }
};

std::string describe_traffic(const Measurement& measurement);

/// `trial` is the paged one.
std::string as_text(const Trial& trial, const BenchResults& results);
Json as_json(const Trial& trial, const BenchResults& results);
Json as_json(const Measurement& measurement);

}  // namespace chunkrun::tool
