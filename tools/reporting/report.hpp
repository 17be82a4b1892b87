#pragma once

#include <chunkrun/api/json.hpp>
#include <nlohmann/json_fwd.hpp>
#include <string>

/// How the subcommands put facts into words and into JSON.
namespace chunkrun::tool {

using Json = nlohmann::ordered_json;

/// For example "1 step" or "2 steps".
std::string counted(std::int64_t count, std::string_view noun);
/// For example "2.87 TCells/s".
std::string format_rate(double updates_per_second);
/// For example "0.42 s" or "3 min 20 s".
std::string format_duration(double seconds);

std::string describe(const DeviceInfo& device);
std::string describe(const Plan& plan, const std::string& kernel);
std::string describe(const DeviceStatistics& device);
/// A line for each. `slices` is the job's count.
std::string describe(const std::vector<RecordValue>& records, std::int64_t slices);
/// Several lines.
std::string describe(const JobReport& report);

/// Of the text that json_of() gives.
Json parsed(const std::string& json);
Json to_json(const Job& job, const JobReport& report);

/// For example ", with nodata 255". Empty for none or NaN.
std::string nodata_clause(std::optional<long double> nodata);

/// Prints on stdout. Bytes that are not UTF-8 are replaced.
void print(const Json& json);

}  // namespace chunkrun::tool
