#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <vector>

namespace chunkrun {

/// A PNG of a grid, at most 1024 pixels a side, with row 0 at the top.
///
/// A pixel is the mean of its finite cells, and grey if it has none. Colours run from dark blue at
/// the lowest pixel to yellow at the highest.
class Preview final : public TileSink {
 public:
  /// Throws UsageError if the file could not be written.
  Preview(const std::filesystem::path& file, IfExists if_exists);

  Shape begin(Shape grid, ElementType type, Shape tile) override;
  /// Where the file will be, with symbolic links followed.
  const std::filesystem::path& target() const { return file_.target(); }
  void write(const Box& block, const void* cells) override;

  /// Writes the picture and gives it its name. Throws IoError.
  void commit();

 private:
  struct Pixel {
    double sum = 0;
    std::int64_t count = 0;
  };

  AtomicFile file_;
  ElementType type_ = ElementType::float32;
  Shape cells_in_pixel_;
  Shape size_;
  std::vector<Pixel> pixels_;
};

}  // namespace chunkrun
