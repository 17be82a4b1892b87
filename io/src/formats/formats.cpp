#include "formats/formats.hpp"

#include "files/file_signature.hpp"
#include "geotiff/geotiff_target.hpp"
#include "hdf5/hdf5_file.hpp"
#include "hdf5/hdf5_target.hpp"
#include "netcdf3/netcdf3_file.hpp"
#include "raster/raster_file.hpp"
#include "zarr/zarr_file.hpp"
#include "zarr_writing/zarr_target.hpp"

namespace chunkrun {

std::shared_ptr<const InputFile> open_input_file(const std::filesystem::path& path) {
  if (is_zarr_node(path)) return open_zarr_file(path);
  const std::string signature = signature_of(path);
  if (is_netcdf3(signature)) return open_netcdf3_file(path);
  if (is_hdf5(path)) return open_hdf5_file(path);
  if (const std::string_view kind = raster_kind(signature); !kind.empty())
    return open_raster_file(path, kind);
  // Many of GDAL's formats have no signature.
  if (auto raster = needs_converting(signature) ? nullptr : open_raster_file(path)) return raster;
  refuse_format(path, signature);
}

std::unique_ptr<OutputTarget> create_output_target(const std::filesystem::path& path,
                                                   const TargetOptions& options) {
  switch (options.format) {
    case Format::hdf5: return create_hdf5_target(path, options.if_exists, options.is_one_of_many);
    case Format::zarr:
    case Format::zarr2: return create_zarr_target(path, options);
    default: return create_geotiff_target(path, options);
  }
}

}  // namespace chunkrun
