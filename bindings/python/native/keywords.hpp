#pragma once

#include "call.hpp"

namespace chunkrun::python {

/// A Python int or float. A long double holds any 64-bit integer exactly.
long double number_of(nb::handle number);

/// A call's options, as chunkrun._keywords has checked their types. It needs the GIL.
class Keywords {
 public:
  explicit Keywords(nb::dict given) : given_(std::move(given)) {}

  /// What `convert` makes of the option, if it was given. A UsageError gains its name.
  template <class Convert>
  auto converted(const char* name, Convert convert) const
      -> std::optional<decltype(convert(nb::handle()))> {
    PyObject* const value = PyDict_GetItemString(given_.ptr(), name);
    if (value == nullptr) return std::nullopt;
    return for_keyword(name, [&] { return convert(nb::handle(value)); });
  }

  template <class Value>
  std::optional<Value> get(const char* name) const {
    return converted(name, [](nb::handle value) { return nb::cast<Value>(value); });
  }
  std::optional<std::string> text(const char* name) const { return converted(name, text_of); }
  bool flag(const char* name) const { return get<bool>(name).value_or(false); }

  template <class Parse>
  auto parsed(const char* name, Parse parse) const {
    return converted(name, [&](nb::handle value) { return parse(text_of(value)); });
  }

  /// Calls `take` with each item of a list.
  void for_each(const char* name, const std::function<void(nb::handle)>& take) const;

  template <class Work>
  static auto for_keyword(const char* name, Work work) {
    try {
      return work();
    } catch (const UsageError& error) {
      throw UsageError(std::string(name) + ": " + error.what());
    }
  }

  // These read the options that several calls share.
  IfExists if_exists() const { return flag("force") ? IfExists::replace : IfExists::refuse; }
  Align align() const { return parsed("align", parse_choice<Align>).value_or(Align::automatic); }
  Compression compression() const {
    return parsed("compress", Compression::parse).value_or(Compression{});
  }
  std::optional<Format> format() const { return parsed("format", parse_format); }
  std::optional<ElementType> precision() const { return parsed("precision", parse_element_type); }
  std::optional<std::int64_t> host_memory() const;
  ReadOptions reading(const Call& call) const;

  /// Gives a Job or a GridJob its outputs' types and nodata. An empty name stands for all outputs.
  template <class AnyJob>
  void add_storage(AnyJob& job) const {
    for_each("dtype", [&](nb::handle pair) {
      const std::string name = text_of(pair[0]);
      (name.empty() ? job.output_type.emplace() : job.output_types[name]) =
          parse_element_type(text_of(pair[1]));
    });
    for_each("nodata", [&](nb::handle pair) {
      const std::string name = text_of(pair[0]);
      (name.empty() ? job.nodata.emplace() : job.output_nodata[name]) = number_of(pair[1]);
    });
  }

 private:
  nb::dict given_;
};

}  // namespace chunkrun::python
