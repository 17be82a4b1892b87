#pragma once

#include <atomic>

#include "cf/cf_decoding.hpp"

namespace chunkrun {

/// Turns one dataset's stored numbers into those that have the same values in another. Thread-safe.
class Recoding {
 public:
  /// `label` names the other in messages.
  Recoding(CfDecoding from, CfDecoding to, std::string label);

  /// Throws UsageError for a value that would not come back, apart from rounding.
  void recode(const std::byte* numbers, std::int64_t count, std::byte* result) const;

  bool changes_nothing() const { return from_.is_same_as(to_); }
  /// Whether any fraction has been rounded to a plain integer.
  bool has_rounded() const { return has_rounded_; }

 private:
  void recode_block(const std::byte* numbers, std::int64_t count, std::byte* result) const;
  [[noreturn]] void refuse(double value, std::string_view reason) const;

  CfDecoding from_;
  CfDecoding to_;
  std::string label_;
  /// The stored bits of a missing cell, unless there are none.
  std::optional<std::uint64_t> missing_;
  mutable std::atomic<bool> has_rounded_ = false;
};

}  // namespace chunkrun
