#include "output/integer_fill.hpp"

#include <algorithm>
#include <array>
#include <chunkrun/core/cell_conversion.hpp>
#include <cstring>
#include <functional>
#include <span>
#include <utility>

namespace chunkrun {
namespace {

// Calls `work` with the cells as unsigned words.
template <class Work>
void with_words(void* cells, ElementType type, std::int64_t count, Work work) {
  const auto size = static_cast<std::size_t>(count);
  switch (size_of(type)) {
    case 1: return work(std::span(static_cast<std::uint8_t*>(cells), size));
    case 2: return work(std::span(static_cast<std::uint16_t*>(cells), size));
    case 4: return work(std::span(static_cast<std::uint32_t*>(cells), size));
    default: return work(std::span(static_cast<std::uint64_t*>(cells), size));
  }
}

void replace_bits(void* cells, ElementType type, std::int64_t count, std::uint64_t from,
                  std::uint64_t to) {
  with_words(cells, type, count, [&]<class Word>(std::span<Word> words) {
    std::replace(words.begin(), words.end(), static_cast<Word>(from), static_cast<Word>(to));
  });
}

std::optional<std::size_t> first_unused(const std::vector<std::uint8_t>& is_used) {
  const auto found = std::find(is_used.begin(), is_used.end(), 0);
  if (found == is_used.end()) return std::nullopt;
  return static_cast<std::size_t>(found - is_used.begin());
}

// The candidate that NetCDF's readers mask in a variable that declares nothing.
std::size_t netcdf_default_candidate(ElementType type) {
  switch (type) {
    case ElementType::uint8:
    case ElementType::uint16:
    case ElementType::uint32: return 0;
    case ElementType::int64: return 2;
    default: return 1;
  }
}

}  // namespace

IntegerFill::IntegerFill(ElementType type)
    : type_(type),
      is_signed_(type == ElementType::int8 || type == ElementType::int16 ||
                 type == ElementType::int32 || type == ElementType::int64),
      first_bits_((is_signed_ ? std::uint64_t{1} << 63 : ~std::uint64_t{0}) >>
                  (64 - 8 * size_of(type))),
      candidate_count_(size_of(type) == 1 ? 1 << 8 : 1 << 16),
      is_used_(candidate_count_) {}

IntegerFill::Marks IntegerFill::store(const void* cells, ElementType type, std::int64_t count,
                                      std::int64_t weight, void* result) {
  const StoreCounts counts = store_cells(cells, type, count, result, type_, first_bits_);
  // The spare place takes the cells that are no candidate.
  std::vector<std::uint8_t> is_used(candidate_count_ + 1);
  std::int64_t valid_at_first = -counts.nans;
  with_words(result, type_, count, [&]<class Word>(std::span<Word> words) {
    const auto first = static_cast<Word>(first_bits_);
    const std::uint64_t spare = candidate_count_;
    std::uint8_t* const used = is_used.data();
    for (const Word word : words) used[std::min<std::uint64_t>(word ^ first, spare)] = 1;
    if (used[0] != 0) valid_at_first += std::count(words.begin(), words.end(), first);
  });
  is_used.pop_back();
  is_used[0] = valid_at_first > 0;

  Marks marks{.has_nans = counts.nans > 0, .uses_first_candidate = valid_at_first > 0};
  if (marks.has_nans && marks.uses_first_candidate) {
    if (const auto unused = first_unused(is_used)) {
      marks.nan_candidate = static_cast<std::uint16_t>(*unused);
      store_cells(cells, type, count, result, type_, bits_of(*unused));
    } else {
      // This chunk alone uses every value, so its colliding cells can move at once.
      std::vector<std::byte> again(static_cast<std::size_t>(count * size_of(type_)));
      store_cells(cells, type, count, again.data(), type_, bits_of(1));
      with_words(result, type_, count, [&]<class Word>(std::span<Word> words) {
        const auto* others = reinterpret_cast<const Word*>(again.data());
        for (std::size_t i = 0; i < words.size(); ++i) {
          if (others[i] == first_bits_) words[i] = static_cast<Word>(bits_of(1));
        }
      });
      marks.uses_first_candidate = false;
    }
  }

  const std::lock_guard lock(mutex_);
  std::transform(is_used.begin(), is_used.end(), is_used_.begin(), is_used_.begin(),
                 std::bit_or<std::uint8_t>());
  has_nans_ = has_nans_ || marks.has_nans;
  saturated_ += weight * (counts.too_low + counts.too_high);
  colliding_ += weight * (valid_at_first - (is_signed_ ? counts.too_low : counts.too_high));
  return marks;
}

void IntegerFill::pool_with(const Team& team) {
  std::array<std::int64_t, 3> counts{has_nans_ ? 1 : 0, std::exchange(saturated_, 0),
                                     std::exchange(colliding_, 0)};
  std::string own(reinterpret_cast<const char*>(counts.data()), sizeof counts);
  own.append(is_used_.begin(), is_used_.end());
  for (const std::string& bytes : team.exchange(own)) {
    std::memcpy(counts.data(), bytes.data(), sizeof counts);
    has_nans_ = has_nans_ || counts[0] != 0;
    saturated_ += counts[1];
    colliding_ += counts[2];
    std::transform(is_used_.begin(), is_used_.end(), bytes.begin() + sizeof counts,
                   is_used_.begin(), std::bit_or<std::uint8_t>());
  }
}

void IntegerFill::settle(bool has_gaps, bool has_background, bool has_default_fill) {
  const bool uses_default = is_used_[netcdf_default_candidate(type_)] != 0;
  if (has_default_fill && uses_default) {
    chosen_ = netcdf_default_candidate(type_);
    return;
  }
  const std::optional<std::size_t> unused = first_unused(is_used_);
  if (has_nans_ || has_gaps) {
    chosen_ = unused.value_or(0);
    moves_cells_ = !unused;
    if (moves_cells_) saturated_ += colliding_;
    return;
  }
  // With nothing declared, GDAL masks the HDF5 fill value, except in bytes. netCDF4-python masks
  // NetCDF's default, and in bytes only if there is an HDF5 fill value.
  if (size_of(type_) == 1 ? has_background && uses_default : has_background || uses_default) {
    chosen_ = unused;
    forbids_background_ = has_background && !unused;
  }
}

std::optional<std::uint64_t> IntegerFill::declared() const {
  if (!chosen_) return std::nullopt;
  return bits_of(*chosen_);
}

bool IntegerFill::needs_patch(Marks marks) const {
  return (moves_cells_ && marks.uses_first_candidate) ||
         (marks.has_nans && marks.nan_candidate != chosen_);
}

void IntegerFill::patch(void* cells, std::int64_t count, Marks marks) const {
  if (!needs_patch(marks)) return;
  const std::uint64_t marker = bits_of(marks.nan_candidate);
  if (!moves_cells_) return replace_bits(cells, type_, count, marker, bits_of(chosen_.value_or(0)));
  // In one pass, since the marker may be the value that cells move to.
  with_words(cells, type_, count, [&]<class Word>(std::span<Word> words) {
    for (Word& word : words) {
      if (marks.has_nans && word == marker) {
        word = static_cast<Word>(first_bits_);
      } else if (word == first_bits_) {
        word = static_cast<Word>(bits_of(1));
      }
    }
  });
}

}  // namespace chunkrun
