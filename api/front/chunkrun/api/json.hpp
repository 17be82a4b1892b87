#pragma once

#include <chunkrun/api/draw.hpp>
#include <chunkrun/api/grid_job.hpp>
#include <chunkrun/api/job.hpp>

/// Reports as the JSON text that the command's `--json` prints. An infinity is "inf", NaN is null,
/// and bytes that are not UTF-8 are replaced.
namespace chunkrun {

/// It has `checkpoints` if the job has those.
std::string json_of(const Job& job, const JobReport& report);
std::string json_of(const GridJobReport& report);
std::string json_of(const RunSummary& summary);
std::string json_of(const Plan& plan, const std::string& kernel);
std::string json_of(const Statistics& statistics);
std::string json_of(const DeviceStatistics& device);
std::string json_of(const OutputReport& output);
std::string json_of(const std::vector<RecordValue>& records);
std::string json_of(const DeviceInfo& device, bool is_default);
std::string json_of(const std::filesystem::path& file, const FileInfo& info);
std::string json_of(const DatasetSummary& summary);
std::string json_of(const std::filesystem::path& file, const Drawing& drawing);
/// A whole number keeps all its digits.
std::string json_of(long double number);

}  // namespace chunkrun
