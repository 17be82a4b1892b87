#pragma once

#include <chunkrun/kernels/stencil.hpp>
#include <optional>

namespace chunkrun::tool {

/// A stencil that makes its fields from nothing but cells' places and noise.
class Formula {
 public:
  /// `text` is statements, or a bare expression, which is assigned to `bare_field`. Throws
  /// UsageError.
  Formula(const std::string& text, const std::string& bare_field, bool has_noise, bool is_volume);

  static constexpr const char* noise_field = "noise";

  Stencil& stencil() { return stencil_; }
  const Stencil& stencil() const { return stencil_; }

  /// The assigned field of that name, or the default one if it is empty. Throws UsageError.
  std::string output_field(const std::string& name) const;
  /// Whether each field is one value, whatever the grid's shape.
  bool is_constant() const { return is_constant_; }
  /// These two go by its text, and may be true of a longer name.
  bool may_be_random() const;
  bool may_use_coordinates() const;

 private:
  Stencil stencil_;
  std::vector<std::string> assigned_;
  bool is_constant_ = false;
};

}  // namespace chunkrun::tool
