#pragma once

#include <atomic>
#include <chunkrun/io/output_file.hpp>
#include <cmath>
#include <map>
#include <set>

#include "chunks/encoder_pool.hpp"
#include "dataset/output_target.hpp"
#include "output/integer_fill.hpp"

namespace chunkrun {

/// The cells of one dataset of an output: it converts, compresses and writes them chunk by chunk.
///
/// Chunks that hold only the array's background are left out. That is apart
/// from the `_FillValue` attribute, which says what is missing.
class ChunkWriter {
 public:
  /// The target, the pool and the options must outlive it.
  ChunkWriter(OutputTarget& target, EncoderPool& pool, std::string path,
              const OutputOptions& options, Team team);

  /// Returns the chunk's shape. The first call sets it, and the grid and type.
  Shape begin(Shape grid, ElementType type, Shape tile);
  /// `slice` is its place along the leading axes.
  void write(const Sides& slice, const Box& block, const void* cells);
  void truncate(std::int64_t length);

  /// Whether other ranks write some of its rows. finish() then meets them.
  bool is_shared() const { return team_.count > 1; }
  /// Valid after begin(). In a volume they are planes.
  std::int64_t rows_for_one_rank() const { return rows_for_one_rank_; }

  /// Settles the length and the missing cells. The pool must be idle.
  void finish();

  /// These are valid after finish().
  Sides sides() const;
  std::optional<Numbers> fill_attribute() const;

  std::int64_t saturated_cells() const;
  std::int64_t moved_cells() const { return moved_; }
  ElementType type() const { return type_; }

 private:
  struct ChunkNote {
    std::int32_t rows_written = 0;
    IntegerFill::Marks marks;
    bool is_stored = false;
  };

  bool grows_by_rows() const { return options_.growing_axis == options_.leading_sides.size(); }
  bool has_chosen_fill() const { return options_.nodata && !std::isnan(*options_.nodata); }
  bool converts() const { return type_ != given_type_ || integer_fill_ || has_chosen_fill(); }
  std::size_t chunk_bytes() const;
  std::size_t chunk_number(const Box& block) const;
  std::int64_t strip_of(const Sides& slice, std::int64_t row) const;
  void choose_fill();
  std::uint64_t missing_bits() const;

  void convert_and_store(const Sides& slice, const Box& block, const void* cells, bool is_uniform,
                         Workbench& bench);
  void store(const Sides& slice, const Box& block, const void* cells,
             std::optional<std::uint64_t> uniform, ChunkNote note, Workbench& bench);
  std::uint64_t choose_background(std::optional<std::uint64_t> first_uniform) const;
  ArrayLayout layout() const;
  void create_array();
  void resize(std::int64_t length);

  template <class Visit>
  void for_each_chunk(Visit visit);
  /// Returns whether any cell was never written.
  bool pool_with_team();
  void rewrite(std::uint64_t background, const Sides& slice, const Box& block, ChunkNote note,
               Workbench& bench);

  OutputTarget& target_;
  EncoderPool& pool_;
  std::string path_;
  const OutputOptions& options_;
  Team team_;

  // Set by the first begin().
  Shape grid_;
  Shape chunk_;
  std::int64_t rows_for_one_rank_ = 1;
  ChunkFilters filters_;
  ElementType given_type_ = ElementType::float32;
  ElementType type_ = ElementType::float32;
  std::optional<std::uint64_t> fixed_fill_;
  std::optional<IntegerFill> integer_fill_;

  std::mutex mutex_;
  // These are guarded by the mutex.
  std::unique_ptr<ArrayTarget> array_;
  std::unique_ptr<ArrayTarget> replaced_;  ///< What finish() copies from, if it must.
  Sides extent_;
  std::uint64_t background_ = 0;
  std::optional<std::int64_t> final_length_;
  std::map<Sides, std::vector<ChunkNote>> notes_;
  /// The strips of rows_for_one_rank() that this member of a team has been given.
  std::set<std::int64_t> own_strips_;

  std::atomic<std::int64_t> saturated_ = 0;
  std::atomic<std::int64_t> moved_ = 0;
};

}  // namespace chunkrun
