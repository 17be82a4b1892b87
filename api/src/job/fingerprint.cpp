#include "job/fingerprint.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>
#include <set>

#include "checkpoint/folder.hpp"
#include "checkpoint/manifest_file.hpp"

namespace chunkrun {
namespace {

constexpr Shape input_block{512, 512};

std::string digest(std::uint64_t checksum) {
  return fmt::format("checksum {:x}", checksum);
}

// Checkpoints of format 1 have these keys, which are not the library's words.
std::string name_of_aspect(const std::string& key) {
  const std::map<std::string, std::string> names{{"--fast-math", "choice of fast math"},
                                                 {"--until", "stop test"},
                                                 {"--check-every", "interval between stop tests"},
                                                 {"--every", "interval between snapshots"}};
  return names.contains(key) ? names.at(key) : printable(key);
}

std::string text_of(const Boundary& boundary, bool is_volume) {
  const auto side = [&](const Edge& edge) -> std::string {
    const std::string mode(edge_mode_names.at(static_cast<std::size_t>(edge.mode)));
    return edge.mode == EdgeMode::constant ? fmt::format("{}:{}", mode, edge.value) : mode;
  };
  const std::array sides{side(boundary.top), side(boundary.bottom), side(boundary.left),
                         side(boundary.right)};
  const bool are_alike = std::count(sides.begin(), sides.end(), sides[0]) == std::ssize(sides);
  std::string flat = are_alike ? sides[0]
                               : fmt::format("top={},bottom={},left={},right={}", sides[0],
                                             sides[1], sides[2], sides[3]);
  if (!is_volume || (side(boundary.front) == flat && side(boundary.back) == flat)) return flat;
  return fmt::format("front={},back={},{}", side(boundary.front), side(boundary.back), flat);
}

std::string digest_of(const Stencil& stencil) {
  return digest(crc_of(bare_code(stencil.text(), stencil.origin())));
}

void add_rule(Fingerprint& print, const Stencil& stencil, const StencilOptions& options) {
  print["stencil"] = digest_of(stencil);
  for (const Stencil::Param& param : stencil.params())
    print[fmt::format("param {}", param.name)] = fmt::format("{}", param.value);
  for (const Stencil::Field& field : stencil.fields()) {
    print[fmt::format("boundary of {}", field.name)] =
        text_of(boundary_of(stencil, field.name, options.boundary), stencil.is_volume());
  }
  print["precision"] = name_of(options.type);
  if (stencil.is_volume()) print["number of axes"] = "3";
  print["--fast-math"] = options.fast_math ? "on" : "off";
  if (draws_random_numbers(stencil)) print["seed"] = fmt::format("{}", options.seed);
  for (const Stencil::Table& table : stencil.tables()) {
    const std::uint32_t crc =
        crc_of(table.values.data(), std::ssize(table.values) * size_of(ElementType::float64));
    print[fmt::format("table {}", table.name)] =
        fmt::format("{} with {}", fmt::join(table.sides, "x"), digest(crc));
  }
  if (!stencil.has_stop_test()) return;
  print["--until"] = stencil.condition() ? trimmed(bare_code(*stencil.condition(), "the stop test"))
                                         : "the stencil's";
  print["--check-every"] =
      fmt::format("{}", stencil.step_operator(options).rule->stop_test()->interval());
}

std::string input_aspect(const std::string& field) {
  return "input " + field;
}

// Whether the first epoch reads every block of the input, so that it can be checksummed on the way.
// Otherwise the first checkpoint would have to wait for the rest to be read.
bool passes_in_first_epoch(const JobSubject& subject, const std::string& field, Shape tile) {
  const Shape grid = subject.inputs.shape();
  return subject.inputs.slice_count() == 1 && !subject.inputs.size().planes &&
         !subject.inputs.shared_steps().contains(field) &&
         (tile.rows % input_block.rows == 0 || tile.rows >= grid.rows) &&
         (tile.cols % input_block.cols == 0 || tile.cols >= grid.cols) &&
         std::ranges::any_of(subject.stencil.fields(), [&](const Stencil::Field& each) {
           return each.name == field && each.read;
         });
}

void add_taps(Fingerprint& print, const JobSubject& subject) {
  const std::vector<std::uint32_t> checksums = subject.sources.checksums(subject.job.run.stop);
  for (std::size_t i = 0; i < checksums.size(); ++i) {
    const SourceSpec& source = subject.job.sources[i];
    print[fmt::format("source {}", i + 1)] = fmt::format(
        "{}@{}{},{} with {}", source.field, source.plane ? fmt::format("{},", *source.plane) : "",
        source.row, source.col, digest(checksums[i]));
  }
  const auto text = [](const Spacing& axis) {
    return fmt::format("{} from {} by {}", axis.count, axis.first, axis.stride);
  };
  for (std::size_t i = 0; i < subject.job.receivers.size(); ++i) {
    const Receivers& cells = subject.options.receivers[i];
    print[fmt::format("receivers {}", subject.job.receivers[i].name)] =
        fmt::format("{}[{}{}, {}]", cells.field, cells.planes ? text(*cells.planes) + ", " : "",
                    text(cells.rows), text(cells.cols));
  }
  if (const auto every = subject.job.run.every)
    print["--every"] = fmt::format("{} of {}", *every, fmt::join(subject.snapshot_fields(), ","));
}

void add_records(Fingerprint& print, const JobSubject& subject) {
  const std::map<std::string, std::string> added = added_records_of(subject.stencil);
  for (const std::string& name : subject.names.kept_records) {
    print[fmt::format("record {}", name)] =
        added.contains(name) ? trimmed(bare_code(added.at(name), "the record")) : "the stencil's";
    print["interval between records"] = fmt::format("{}", subject.job.record_every);
  }
}

}  // namespace

std::vector<std::string> JobSubject::snapshot_fields() const {
  if (!job.run.every) return {};
  std::set<std::string> fields;
  for (const DatasetSpec& output : names.outputs) fields.insert(output.field);
  for (const ReceiverSpec& receivers : job.receivers) fields.erase(receivers.name);
  for (const std::string& record : names.records) fields.erase(record);
  return {fields.begin(), fields.end()};
}

JobFingerprint::JobFingerprint(const JobSubject& subject, const std::shared_ptr<Oddities>& oddities,
                               std::optional<Shape> tile) {
  const std::stop_token& stop = subject.job.run.stop;
  add_rule(known_, subject.stencil, subject.options);
  add_taps(known_, subject);
  add_records(known_, subject);
  if (subject.inputs.is_empty()) known_["size"] = subject.inputs.size().text();
  for (const auto& [name, input] : subject.inputs.by_field()) {
    const auto source_of = [&, &input = input](std::int64_t slice) {
      return watched(input.source(subject.options.type, slice), oddities, {});
    };
    std::string& aspect = known_[input_aspect(name)] =
        fmt::format("{} with ", fmt::join(input.sides(), "x"));
    if (tile && passes_in_first_epoch(subject, name, *tile)) {
      awaited_.emplace(name, std::make_shared<PassingChecksum>(source_of(0), input_block));
    } else {
      aspect += digest(checksum_of(source_of, input.slice_count(), input_block, stop));
    }
  }
  const GridSize size = subject.inputs.size();
  const Shape block =
      size.planes ? Shape{1, ceil_div(input_block.cells(), size.depth())} : input_block;
  for (const auto& [name, source] : subject.ground_sources)
    known_[input_aspect(name)] = digest(checksum_of(*source, block, stop));
  if (stop.stop_requested()) throw Cancelled();
}

std::shared_ptr<TileSource> JobFingerprint::for_run(const std::string& field,
                                                    std::shared_ptr<TileSource> source) const {
  return awaited_.contains(field) ? checksummed(std::move(source), awaited_.at(field)) : source;
}

Fingerprint JobFingerprint::whole() const {
  Fingerprint print = known_;
  for (const auto& [name, checksum] : awaited_)
    print[input_aspect(name)] += digest(checksum->finish());
  return print;
}

std::string differences(const Fingerprint& saved, const Fingerprint& given) {
  const auto value_in = [](const Fingerprint& print, const std::string& aspect) {
    const auto found = print.find(aspect);
    return found == print.end() ? "none" : printable(found->second);
  };
  Fingerprint all = saved;
  all.insert(given.begin(), given.end());
  // Either of these changes much else, which would only hide the cause.
  for (const char* cause : {"stencil", "precision"}) {
    if (value_in(saved, cause) != value_in(given, cause)) {
      all = {{cause, ""}};
      break;
    }
  }
  std::vector<std::string> clauses;
  for (const auto& aspect : all) {
    const std::string was = value_in(saved, aspect.first);
    const std::string is = value_in(given, aspect.first);
    if (was == is) continue;
    clauses.push_back(
        fmt::format("a different {} ({} there, {} here)", name_of_aspect(aspect.first), was, is));
  }
  return fmt::format("{}", fmt::join(clauses, " and "));
}

std::optional<Stencil> retired_stencil_to_resume(const Job& job) {
  if (!job.stencil || !job.checkpoints || !job.checkpoints->resume) return std::nullopt;
  for (const Stencil& retired : retired_forms_of(*job.stencil)) {
    const std::optional<Manifest> saved =
        manifest_of(CheckpointFolder(job.checkpoints->folder).current());
    if (saved && saved->fingerprint.contains("stencil") &&
        saved->fingerprint.at("stencil") == digest_of(retired))
      return retired;
  }
  return std::nullopt;
}

}  // namespace chunkrun
