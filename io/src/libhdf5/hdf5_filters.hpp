#pragma once

#include "chunks/chunk_decoder.hpp"
#include "libhdf5/hdf5_api.hpp"

/// Whether a dataset's chunks can be decoded. The caller holds a Lock.
namespace chunkrun::hdf5 {

/// The numbers that the HDF Group has registered for two filters that libhdf5 may lack.
inline constexpr H5Z_filter_t lzf_filter = 32000;
inline constexpr H5Z_filter_t zstd_filter = 32015;

/// Throws Failure.
ChunkFilters filters_of(hid_t dataset);

/// Throws UsageError unless libhdf5 itself can undo all its filters. Where it has no plugin for LZF
/// or zstd, it is lent the decoders that are here.
void require_filters(hid_t dataset, const std::string& label);

/// A filtered chunk is decoded whole, so this throws UsageError if one takes more than
/// `most_bytes`. `remedy` is a sentence or nothing.
void require_chunk_within(std::int64_t chunk_bytes, std::int64_t most_bytes,
                          const std::string& label, std::string_view remedy = {});

}  // namespace chunkrun::hdf5
