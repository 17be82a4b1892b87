#include "joined/held_variable.hpp"

#include "chunks/chunk_walk.hpp"

namespace chunkrun {
namespace {

class HeldReader final : public CellReader {
 public:
  explicit HeldReader(const HeldVariable& variable)
      : numbers_(variable.numbers), sides_(variable.sides), width_(size_of(*variable.type)) {}

  void read(const Selection& selection, std::byte* cells) override {
    ChunkWalk as_one_chunk(selection, sides_);
    const ChunkPart& part = *as_one_chunk.next();
    copy_cells(part.axes, width_, numbers_->data() + part.from * width_, cells);
  }

 private:
  std::shared_ptr<const std::vector<std::byte>> numbers_;
  Sides sides_;
  std::int64_t width_;
};

}  // namespace

std::unique_ptr<CellReader> HeldVariable::open_reader(const Selection& /*wanted*/,
                                                      std::int64_t /*most_cache_bytes*/) const {
  return std::make_unique<HeldReader>(*this);
}

}  // namespace chunkrun
