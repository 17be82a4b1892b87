#pragma once

#include "dataset/input_file.hpp"

namespace chunkrun {

/// A variable whose cells are in memory.
class HeldVariable final : public Variable {
 public:
  Attributes attributes() const override { return own_attributes; }
  std::vector<std::string> dimension_paths() const override { return dimensions; }
  std::vector<std::filesystem::path> files() const override { return {}; }
  std::vector<std::string> texts() const override { return strings; }
  std::unique_ptr<CellReader> open_reader(const Selection& wanted,
                                          std::int64_t most_cache_bytes) const override;

  Attributes own_attributes;
  std::vector<std::string> dimensions;
  /// One of these two has the cells.
  std::shared_ptr<const std::vector<std::byte>> numbers;
  std::vector<std::string> strings;
};

}  // namespace chunkrun
