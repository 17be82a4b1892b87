#pragma once

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <vector>

#include "gdal/gdal_library.hpp"

namespace chunkrun::gdal {

/// GDAL reported an error. The message is the cause, for the caller to put in context.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& cause, std::string file = {})
      : std::runtime_error(cause), file_(std::move(file)) {}

  /// The file whose block could not be read, if GDAL said.
  const std::string& file() const { return file_; }

 private:
  std::string file_;
};

/// Call GDAL through one of these, once Library::require() has passed. While it lasts, and on its
/// thread alone, GDAL prints nothing, reaches no network and leaves no file beside an input.
/// Sessions may nest.
class Session {
 public:
  Session();
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  const Library* operator->() const { return &library_; }

  /// Throws Failure if GDAL has reported an error or damage since the session began, or if a
  /// call's `status` is not 0. GDAL often goes on after an error, with zeros in place of cells.
  void check(int status = 0) const;
  /// The first of PROJ's, which check() lets pass, since they harm no cell.
  const std::optional<std::string>& proj_error() const { return proj_error_; }

 private:
  static void note(int severity, int number, const char* message);

  const Library& library_;
  std::unique_ptr<char*, void (*)(char**)> earlier_options_;
  /// GDAL fills these, through note().
  mutable std::optional<std::string> first_error_;
  mutable std::optional<std::string> proj_error_;
  mutable std::string failed_file_;
};

struct CloseDataset {
  void operator()(Handle dataset) const;
};

/// For one thread at a time. It closes in silence, so finish a written one with close().
using Dataset = std::unique_ptr<void, CloseDataset>;

/// Takes what GDAL has just opened or created. Both throw Failure.
Dataset adopt(const Session& session, Handle dataset);
void close(const Session& session, Dataset dataset);

/// A name that GDAL cannot take for a URL, a connection string or one of its virtual files.
std::string name_for(const std::filesystem::path& file);

/// Empty for a null.
inline std::string text_of(const char* text) {
  return text == nullptr ? "" : text;
}

/// Pointers to the strings, and then a null.
std::vector<const char*> list_of(const std::vector<std::string>& strings);

}  // namespace chunkrun::gdal
