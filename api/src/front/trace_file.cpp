#include <fmt/format.h>

#include <chunkrun/api/trace_file.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <nlohmann/json.hpp>

namespace chunkrun {
namespace {

constexpr std::string_view trace_opening =
    R"({"traceEvents":[)"
    "\n"
    R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"chunkrun"}})";

std::string json_text(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

TraceFile::TraceFile(const std::filesystem::path& file, IfExists if_exists)
    : file_(file, if_exists), stream_(file_.draft()) {
  stream_ << trace_opening;
}

bool TraceFile::is_trace(const std::filesystem::path& file) {
  std::string start(trace_opening.size(), '\0');
  std::error_code error;
  return is_regular_file(file, error) &&
         std::ifstream(file).read(start.data(), std::ssize(start)) && start == trace_opening;
}

void TraceFile::follow(std::shared_ptr<TraceFile> trace, ManagerOptions& options) {
  options.on_span = [trace = std::move(trace), given = options.on_span](const Span& span) {
    trace->add(span);
    if (given) given(span);
  };
}

void TraceFile::add(const Span& span) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  const std::lock_guard lock(mutex_);
  if (!stream_) return;
  auto track = track_numbers_.find(span.track);
  if (track == track_numbers_.end()) {
    track = track_numbers_.emplace(span.track, track_numbers_.size() + 1).first;
    stream_ << ",\n"
            << fmt::format(
                   R"({{"ph":"M","pid":1,"tid":{},"name":"thread_name","args":{{"name":{}}}}})",
                   track->second, json_text(span.track));
  }
  stream_ << ",\n"
          << fmt::format(R"({{"ph":"X","pid":1,"tid":{},"name":{},"ts":{:.1f},"dur":{:.1f}}})",
                         track->second, json_text(span.label),
                         Microseconds(span.start - start_).count(),
                         Microseconds(span.end - span.start).count());
  if (!stream_) error_ = errno;
}

void TraceFile::discard() const {
  std::error_code ignored;
  std::filesystem::remove(file_.draft_path(), ignored);
}

void TraceFile::commit() {
  const std::lock_guard lock(mutex_);
  if (stream_) {
    stream_ << "\n]}\n";
    stream_.close();
    error_ = errno;
  }
  if (!stream_) {
    throw IoError(fmt::format("cannot write the trace {}: {}.", quote(target().string()),
                              std::generic_category().message(error_)));
  }
  file_.commit();
}

}  // namespace chunkrun
