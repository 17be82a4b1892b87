#include "gdal/session.hpp"

#include <algorithm>
#include <array>
#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun::gdal {
namespace {

// These outrank the environment's.
constexpr std::array session_options{
    // No remote file has that name, and curl gives up on such a proxy before it connects.
    "CPL_VSIL_CURL_ALLOWED_FILENAME=none",
    "GDAL_HTTP_PROXY=none://none",
    "GDAL_HTTPS_PROXY=none://none",
    "GDAL_VRT_ENABLE_PYTHON=NO",
    "CPL_VSIL_GZIP_WRITE_PROPERTIES=NO",
    // Each of these could turn a damaged file into zeros.
    "GTIFF_IGNORE_READ_ERRORS=NO",
    "GDAL_ONE_BIG_READ=NO",
    "GDAL_ERROR_ON_LIBJPEG_WARNING=YES",
    // Threads of GDAL's own would have none of this. Ours must not share a mosaic's sources.
    "GDAL_NUM_THREADS=1",
    "VRT_SHARED_SOURCE=NO",
    // The heights' datum and unit are otherwise left out of an older GeoTIFF's system.
    "GTIFF_REPORT_COMPD_CS=YES",
    static_cast<const char*>(nullptr),
};

// libtiff and libjpeg only warn of these.
bool tells_of_damage(std::string_view message) {
  return std::ranges::any_of(
      std::array{"IO error during reading", "Premature end", "Corrupt JPEG"},
      [&](const char* words) { return message.find(words) != std::string_view::npos; });
}

// GDAL frees the result, of which only the first member is set: a status that is not 0.
void* refuse_fetch(const char* /*url*/, Strings /*options*/, void* /*progress*/,
                   void* /*progress_data*/, void* /*write*/, void* /*write_data*/, void* /*own*/) {
  constexpr std::size_t ample_bytes = 256;
  auto* const status = static_cast<int*>(Library::find()->allocate(1, ample_bytes));
  *status = 1;
  return status;
}

}  // namespace

Session::Session()
    : library_(*Library::find()),
      earlier_options_(library_.thread_options(), library_.free_strings) {
  library_.set_thread_options(session_options.data());
  library_.push_error_handler(note, this);
  library_.push_fetcher(refuse_fetch, nullptr);
  errno = 0;
}

Session::~Session() {
  library_.pop_fetcher();
  library_.pop_error_handler();
  library_.set_thread_options(earlier_options_.get());
}

// The first error is the cause, and the rest are its callers'.
void Session::note(int severity, int /*number*/, const char* message) {
  const int code = errno;
  Session& session = *static_cast<Session*>(Library::find()->error_handler_data());
  // As in "a.tif, band 1: IReadBlock failed at X offset 0".
  const std::string_view text = message;
  if (const std::size_t end = text.find(", band ");
      session.failed_file_.empty() && end != std::string_view::npos &&
      text.find("IReadBlock", end) != std::string_view::npos)
    session.failed_file_ = text.substr(0, end);
  std::optional<std::string>& first =
      text.starts_with("PROJ: ") ? session.proj_error_ : session.first_error_;
  if (first) return;
  if (severity < failure && !(severity == warning && tells_of_damage(text))) return;
  // Which of GDAL's messages say that room ran out depends on how it was built.
  const bool lacks_room = code == ENOSPC || code == EDQUOT || code == EFBIG;
  first = lacks_room ? describe_errno(code) : message;
}

void Session::check(int status) const {
  if (!first_error_ && status == 0) return;
  std::string cause = first_error_.value_or(proj_error_.value_or("GDAL gives no reason"));
  std::ranges::replace(cause, '\n', ' ');
  cause.erase(cause.find_last_not_of(". ") + 1);
  constexpr std::size_t longest = 1000;
  throw Failure(printable(cause.substr(0, longest)), failed_file_);
}

void CloseDataset::operator()(Handle dataset) const {
  Session()->close(dataset);
}

Dataset adopt(const Session& session, Handle dataset) {
  Dataset owned(dataset);
  session.check(owned ? 0 : 1);
  return owned;
}

void close(const Session& session, Dataset dataset) {
  session->close(dataset.release());
  session.check();
}

std::string name_for(const std::filesystem::path& file) {
  std::error_code error;
  const std::string name = std::filesystem::absolute(file, error).string();
  return name.starts_with("/vsi") ? "/." + name : name;
}

std::vector<const char*> list_of(const std::vector<std::string>& strings) {
  std::vector<const char*> list(strings.size() + 1);
  std::ranges::transform(strings, list.begin(), &std::string::c_str);
  return list;
}

}  // namespace chunkrun::gdal
