#pragma once

#include "dataset/input_file.hpp"
#include "libhdf5/hdf5_api.hpp"

namespace chunkrun::hdf5 {

/// The fastest reader that the dataset's storage allows. The caller holds a Lock. Throws UsageError
/// or Failure.
std::unique_ptr<CellReader> open_reader(hid_t dataset, const Variable& variable,
                                        const Selection& wanted, std::int64_t most_cache_bytes);

/// Makes libhdf5's calls for a CellReader, whose failures are ReadFailures.
template <class Call>
auto locked(Call call) {
  const Lock lock;
  try {
    return call();
  } catch (const Failure& failure) {
    throw ReadFailure(failure.what());
  } catch (const ReadError& error) {
    throw ReadFailure(error.cause());
  }
}

}  // namespace chunkrun::hdf5
