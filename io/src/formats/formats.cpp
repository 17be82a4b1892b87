#include "formats/formats.hpp"

#include "files/file_signature.hpp"
#include "hdf5/hdf5_file.hpp"
#include "hdf5/hdf5_target.hpp"
#include "netcdf3/netcdf3_file.hpp"

namespace chunkrun {

std::shared_ptr<const InputFile> open_input_file(const std::filesystem::path& path) {
  return is_netcdf3(signature_of(path)) ? open_netcdf3_file(path) : open_hdf5_file(path);
}

std::unique_ptr<OutputTarget> create_output_target(const std::filesystem::path& path,
                                                   IfExists if_exists, bool is_one_of_many) {
  return create_hdf5_target(path, if_exists, is_one_of_many);
}

}  // namespace chunkrun
