#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <chunkrun/io/preview_options.hpp>
#include <memory>

namespace chunkrun {

class PixelMeans;

/// A PNG of a grid of any size, with a title, labelled axes and a colour bar.
///
/// A pixel is the mean of its finite cells. Under the cyclic colormap it is the cell at its centre,
/// since angles cannot be averaged like that.
class Preview final : public TileSink {
 public:
  /// Throws UsageError if the file could not be written, or for a size or range that is not valid.
  Preview(const std::filesystem::path& file, IfExists if_exists, PreviewOptions options = {});
  ~Preview() override;

  /// Where the file will be, with symbolic links followed.
  const std::filesystem::path& target() const { return file_.target(); }
  const std::filesystem::path& draft_path() const { return file_.draft_path(); }
  /// The most memory that a picture of that grid will take.
  std::int64_t bytes_for(Shape grid) const;

  Shape begin(Shape grid, ElementType type, Shape tile) override;
  void write(const Box& block, const void* cells) override;
  /// Takes a block whose cells all hold `value`.
  void write_uniform(const Box& block, double value);

  /// Writes the picture under its hidden name. Throws IoError.
  PictureFacts finish();
  /// Finishes it if need be, and gives it its name. Throws IoError.
  PictureFacts commit();

 private:
  AtomicFile file_;
  PreviewOptions options_;
  ElementType type_ = ElementType::float32;
  std::unique_ptr<PixelMeans> means_;
  std::optional<PictureFacts> facts_;
};

}  // namespace chunkrun
