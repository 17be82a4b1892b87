#include <fmt/format.h>

#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/api/files.hpp>
#include <chunkrun/api/shared_job.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/input_dataset.hpp>
#include <chunkrun/io/output_file.hpp>

#include "datasets/input_opener.hpp"
#include "datasets/output_spec.hpp"

namespace chunkrun {
namespace {

class CommittingSink final : public TileSink {
 public:
  CommittingSink(const DatasetSpec& spec, IfExists if_exists, Compression compression)
      : file_(spec.file, if_exists),
        dataset_(
            file_.add(spec.dataset.empty() ? "/u" : spec.dataset, {.compression = compression})
                ->slice()) {}

  Shape begin(Shape grid, ElementType type, Shape tile) override {
    cells_missing_ = grid.cells();
    return dataset_->begin(grid, type, tile);
  }

  void write(const Box& block, const void* cells) override {
    dataset_->write(block, cells);
    cells_missing_ -= block.cells();
    if (cells_missing_ == 0) file_.commit();
  }

 private:
  OutputFile file_;
  std::shared_ptr<TileSink> dataset_;
  std::int64_t cells_missing_ = 0;
};

}  // namespace

std::shared_ptr<TileSource> open_hdf5(std::string_view spec) {
  const DatasetSpec parts = DatasetSpec::parse(spec);
  const InputDataset input = InputOpener({parts}, {}).open(parts);
  if (input.slice_count() > 1) {
    throw UsageError(fmt::format("{} holds {} grids. Give an index for each axis but two.",
                                 quote(spec), input.slice_count()));
  }
  return input.source(compute_type_for(input.stored_type()));
}

std::shared_ptr<TileSink> create_hdf5(std::string_view spec, IfExists if_exists,
                                      Compression compression) {
  const DatasetSpec parts = DatasetSpec::parse(spec);
  check_as_output(parts);
  return std::make_shared<CommittingSink>(parts, if_exists, compression);
}

}  // namespace chunkrun
