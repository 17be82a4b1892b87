#pragma once

#include <array>
#include <chunkrun/io/metadata.hpp>
#include <limits>
#include <optional>

namespace chunkrun {

/// The attributes that describe stored numbers, and no longer hold once they are decoded.
inline constexpr std::array<std::string_view, 8> cf_encoding_names{
    "_FillValue", "missing_value", "valid_range", "valid_min",
    "valid_max",  "scale_factor",  "add_offset",  "_Unsigned"};

/// What NetCDF puts in the cells of a variable that has no `_FillValue` and were never given a
/// value. Bytes have none, since all of their values are in use.
std::optional<std::uint64_t> default_fill_bits(ElementType type);

/// Turns stored numbers into physical values, by a dataset's CF attributes.
class CfDecoding {
 public:
  CfDecoding(const Attributes& attributes, ElementType stored, bool has_default_fill = false);

  /// Whether the attributes make any value differ from its stored number.
  bool is_declared() const;
  /// Whether NetCDF's default fill value is missing, for want of a declared one.
  bool masks_default_fill() const { return masks_default_fill_; }
  bool changes_values() const { return is_declared() || masks_default_fill_; }

  ElementType stored_type() const { return stored_; }
  /// The stored type, or its twin of the other sign.
  ElementType meant_type() const { return meant_; }
  /// The fill values, with the declared one first.
  const std::vector<long double>& missing_numbers() const { return missing_; }
  bool is_missing(long double stored) const;
  /// Whether the meant type is an integer that has that value.
  bool could_store(long double number) const;
  /// Whether every stored number has the same value by both.
  bool is_same_as(const CfDecoding& other) const;
  double scale() const { return scale_.value_or(1); }
  double offset() const { return offset_.value_or(0); }
  /// Whether it unpacks as `other` does, and takes all of that one's fill values for missing.
  bool covers(const CfDecoding& other) const;

  /// Whether float32 would give one value to neighbouring stored numbers.
  bool merges_counts_in_float32() const;
  /// The attributes that could not be taken at their word, each as a clause after "it has".
  const std::vector<std::string>& doubts() const { return doubts_; }

  /// `Real` is float or double. `stored` may be the last bytes of `values`.
  template <class Real>
  void decode(const void* stored, std::int64_t count, Real* values) const;

  /// Erases cf_encoding_names.
  static void erase_from(Attributes& attributes);

 private:
  struct ValidRange {
    long double low = -std::numeric_limits<long double>::infinity();
    long double high = std::numeric_limits<long double>::infinity();
  };

  std::vector<long double> numbers_of(const Attributes& attributes, const char* name,
                                      std::size_t wanted_count);
  std::optional<double> packing_of(const Attributes& attributes, const char* name);
  ValidRange declared_range(const Attributes& attributes);
  void settle_sign(const Attributes& attributes, ValidRange range);
  void settle_range(const Attributes& attributes, ValidRange range);
  void add_missing(const char* name, long double number);
  long double as_stored(long double number) const;
  ValidRange range_of_type() const;

  template <class Number, class Real>
  void decode_as(const std::byte* stored, std::int64_t count, Real* values) const;

  std::vector<std::string> doubts_;
  ElementType stored_;
  ElementType meant_;
  std::optional<double> scale_;
  std::optional<double> offset_;
  std::vector<long double> missing_;
  bool masks_default_fill_ = false;
  ValidRange valid_;
};

}  // namespace chunkrun
