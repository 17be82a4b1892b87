#pragma once

#include <chunkrun/api/job.hpp>
#include <chunkrun/api/store.hpp>

#include "handles.hpp"

namespace chunkrun::c {

/// The calls that take options, as bits.
enum Use : unsigned {
  for_manager = 1U << 0,
  for_run = 1U << 1,
  for_attach = 1U << 2,
  for_save = 1U << 3,
  for_job = 1U << 4,
  for_store = 1U << 5,
  for_new_store = 1U << 6,
  for_array = 1U << 7,
  for_store_grid = 1U << 8,
};

struct Options {
  /// A job has a place for nearly every option, so the other calls find theirs in it too.
  Job job;
  /// These three wait for the call, since they need the devices or all the ranks.
  std::string devices = "auto";
  std::optional<std::string> device_memory;
  std::optional<int> communicator;
  std::vector<Record> records;
  Seconds wait_for_readers = StoreOptions().wait_for_readers;
  std::stop_source stop;
  /// The uses of each option that has been set.
  std::map<std::string, unsigned> given;
};

/// Sets the option of that name from text. Throws UsageError.
void set_option(Options& options, const std::string& name, std::string_view value);

/// A copy, or the defaults for null. Throws UsageError if one that is set has no such use.
Options options_for(Use use, const chunkrun_options* handle);

/// The caller's callback, or else one that prints.
std::function<void(const std::string&)> warner_of(const Options& options);

/// The type and nodata value that the options give an output.
StoredAs stored_as(const Job& job, const std::string& output);
/// Throws UsageError if they give one to a name that is not among `outputs`.
void require_outputs(const Job& job, const std::vector<std::string>& outputs);

/// With its devices and ranks. If there is a communicator, all of its ranks must call this.
ManagerOptions manager_options(const Options& options,
                               const std::function<DeviceNeeds()>& needs = nullptr);

}  // namespace chunkrun::c
