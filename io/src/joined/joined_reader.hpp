#pragma once

#include <condition_variable>
#include <list>

#include "joined/members.hpp"

namespace chunkrun {

/// Reads the members as one array. It opens each when it is needed, and keeps a few open.
class JoinedReader final : public CellReader {
 public:
  /// The array has that type, and if it `decodes`, the members' values in place of their numbers.
  JoinedReader(std::shared_ptr<const Members> members, ElementType type, bool decodes,
               Selection wanted, std::int64_t most_cache_bytes);

  bool decodes() const { return decodes_; }
  /// Like read(), with steps of either sign. If it decodes(), `type` may be either real type, and
  /// the values have the bits that each member alone would give. Throws IoError.
  void read_as(const Selection& selection, ElementType type, std::byte* cells);

  void read(const Selection& selection, std::byte* cells) override {
    read_as(selection, type_, cells);
  }
  bool is_unwritten(const Selection& selection) const override;
  void use_scratch(const std::filesystem::path& folder, const Warn& warn) override;
  std::int64_t cache_bytes() const override { return most_open_ * member_cache_bytes_; }
  std::int64_t chunks_decoded() const override;

 private:
  struct OpenMember {
    std::size_t index = 0;
    Members::Opened source;
    std::unique_ptr<CellReader> reader;
    int users = 0;
  };

  /// The first places of a selection that are in one member, as that member sees them.
  struct Stretch {
    std::size_t member = 0;
    std::int64_t count = 0;
    Selection selection;
  };

  Stretch first_stretch_of(Selection selection) const;
  Selection wanted_of(std::size_t member) const;
  OpenMember open(std::size_t member) const;
  /// Keeps the member open while the result lasts. It waits if all that may be open are in use.
  std::shared_ptr<OpenMember> hold(std::size_t member) const;
  void read_stretch(const Stretch& stretch, ElementType type, std::byte* cells) const;

  std::shared_ptr<const Members> members_;
  ElementType type_;
  bool decodes_;
  Selection wanted_;
  std::int64_t most_cache_bytes_;
  std::int64_t member_cache_bytes_ = 0;
  std::int64_t most_open_ = 1;
  std::optional<std::filesystem::path> scratch_;
  Warn warn_;

  mutable std::mutex mutex_;
  mutable std::condition_variable released_;
  /// The least recently used is first.
  mutable std::list<OpenMember> open_;
  mutable std::int64_t chunks_decoded_by_closed_ = 0;
};

}  // namespace chunkrun
