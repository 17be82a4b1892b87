#include <fmt/format.h>

#include <chunkrun/api/choices.hpp>
#include <chunkrun/core/host.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>

#include "options.hpp"

namespace chunkrun::c {
namespace {

using Text = std::string_view;

[[noreturn]] void refuse_value(Text text, Text wanted) {
  throw UsageError(fmt::format("{} is not {}.", quote(text), wanted));
}

bool flag_in(Text text) {
  if (text == "1" || text == "true") return true;
  if (text == "0" || text == "false") return false;
  refuse_value(text, "true, false, 1 or 0");
}

std::int64_t count_in(Text text, std::int64_t least = 1) {
  const std::optional<std::int64_t> count = parse_integer(text);
  if (!count || *count < least) refuse_value(text, fmt::format("a whole number from {}", least));
  return *count;
}

ElementType precision_in(Text text) {
  if (text != "float32" && text != "float64") refuse_value(text, "float32 or float64");
  return parse_element_type(text);
}

// Reads `[NAME=]VALUE`.
template <class Value>
void set_for_outputs(Text text, Value (*parse)(Text), std::optional<Value>& common,
                     std::map<std::string, Value>& by_name) {
  const std::vector<Text> parts = split(text, '=');
  if (parts.size() == 2) {
    by_name[std::string(parts.front())] = parse(parts.back());
  } else {
    common = parse(text);
  }
}

CheckpointOptions& checkpoints_of(Options& options) {
  return options.job.checkpoints ? *options.job.checkpoints : options.job.checkpoints.emplace();
}

struct NamedOption {
  Text name;
  unsigned uses;
  void (*set)(Options& o, Text text);
};

constexpr unsigned managing = for_manager | for_job;
constexpr unsigned stepping = for_run | for_job;
constexpr unsigned reading = for_attach | for_store_grid | for_job;
constexpr unsigned saving = for_save | for_job;

constexpr NamedOption named_options[] = {
    {"devices", managing, [](Options& o, Text text) { o.devices = text; }},
    {"device_memory", managing,
     [](Options& o, Text text) {
       parse_size(text, host_memory_limit());
       o.device_memory = text;
     }},
    {"host_memory", managing | for_store | for_new_store,
     [](Options& o, Text text) {
       o.job.manager.host_memory = parse_size(text, host_memory_limit());
     }},
    {"scratch", managing, [](Options& o, Text text) { o.job.manager.scratch = text; }},
    {"tile", managing, [](Options& o, Text text) { o.job.manager.tile = parse_shape(text); }},
    {"cache", managing, [](Options& o, Text text) { o.job.manager.cache = DiskCache(text); }},

    {"boundary", stepping, [](Options& o, Text text) { o.job.boundary.add(text); }},
    {"precision", stepping | reading,
     [](Options& o, Text text) { o.job.precision = precision_in(text); }},
    {"kernel", stepping,
     [](Options& o, Text text) { o.job.kernel = parse_choice<KernelChoice>(text); }},
    {"fast_math", stepping, [](Options& o, Text text) { o.job.fast_math = flag_in(text); }},
    {"seed", stepping,
     [](Options& o, Text text) { o.job.seed = static_cast<std::uint64_t>(count_in(text, 0)); }},
    {"epoch", stepping, [](Options& o, Text text) { o.job.run.epoch = count_in(text); }},
    {"record_every", stepping, [](Options& o, Text text) { o.job.record_every = count_in(text); }},

    {"raw", reading, [](Options& o, Text text) { o.job.raw = flag_in(text); }},
    {"align", for_attach | for_job,
     [](Options& o, Text text) { o.job.align = parse_choice<Align>(text); }},

    {"force", saving,
     [](Options& o, Text text) {
       o.job.if_exists = flag_in(text) ? IfExists::replace : IfExists::refuse;
     }},
    {"format", saving | for_new_store,
     [](Options& o, Text text) { o.job.format = parse_format(text); }},
    {"compress", saving | for_array,
     [](Options& o, Text text) { o.job.compression = Compression::parse(text); }},
    {"dtype", saving,
     [](Options& o, Text text) {
       set_for_outputs(text, parse_element_type, o.job.output_type, o.job.output_types);
     }},
    {"nodata", saving | for_array,
     [](Options& o, Text text) {
       set_for_outputs(text, parse_nodata, o.job.nodata, o.job.output_nodata);
     }},
    {"history", saving, [](Options& o, Text text) { o.job.history = text; }},
    {"wait", for_store | for_new_store,
     [](Options& o, Text text) {
       o.wait_for_readers = text == "0" ? Seconds(0) : parse_duration(text);
     }},

    {"input", for_job,
     [](Options& o, Text text) { o.job.inputs.push_back(DatasetSpec::parse(text)); }},
    {"output", for_job,
     [](Options& o, Text text) { o.job.outputs.push_back(DatasetSpec::parse(text)); }},
    {"table", for_job,
     [](Options& o, Text text) { o.job.tables.push_back(DatasetSpec::parse(text)); }},
    {"source", for_job,
     [](Options& o, Text text) { o.job.sources.push_back(SourceSpec::parse(text)); }},
    {"receivers", for_job,
     [](Options& o, Text text) { o.job.receivers.push_back(ReceiverSpec::parse(text)); }},
    {"size", for_job,
     [](Options& o, Text text) {
       const GridSize size = GridSize::parse(text);
       o.job.size = size.shape;
       o.job.planes = size.planes;
     }},
    {"every", for_job, [](Options& o, Text text) { o.job.run.every = count_in(text); }},
    {"preview", for_job, [](Options& o, Text text) { o.job.preview = text; }},
    {"trace", for_job, [](Options& o, Text text) { o.job.trace = text; }},
    {"share", for_job, [](Options& o, Text text) { o.job.share = text; }},
    {"checkpoint", for_job, [](Options& o, Text text) { checkpoints_of(o).folder = text; }},
    {"checkpoint_every", for_job,
     [](Options& o, Text text) { checkpoints_of(o).every = parse_checkpoint_interval(text); }},
    {"resume", for_job, [](Options& o, Text text) { checkpoints_of(o).resume = flag_in(text); }},
    {"time_limit", for_job,
     [](Options& o, Text text) { checkpoints_of(o).time_limit = parse_duration(text); }},
};

}  // namespace

void set_option(Options& options, const std::string& name, std::string_view value) {
  const NamedOption* option = std::ranges::find(named_options, name, &NamedOption::name);
  if (option == std::end(named_options)) {
    std::vector<std::string> names;
    for (const NamedOption& known : named_options) names.emplace_back(known.name);
    throw UsageError(fmt::format("there is no option {}.{}", quote(name), suggestion(name, names)));
  }
  try {
    option->set(options, value);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("for {}, {}", quote(name), error.what()));
  }
  options.given[name] = option->uses;
}

}  // namespace chunkrun::c
