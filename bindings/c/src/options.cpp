#include "options.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <cstdio>

#include "mpi_plugin.hpp"

namespace chunkrun::c {
namespace {

std::shared_ptr<Locked<Options>> options_of(const chunkrun_options* handle) {
  return std::static_pointer_cast<Locked<Options>>(find_handle(Kind::options, handle));
}

// The caller's function and data as one callable, whose last copy releases the data.
template <class... Arguments>
auto bound(void (*callback)(void*, Arguments...), void* data, chunkrun_release release) {
  const std::shared_ptr<void> owned(data, [release](void* released) {
    const InCallback mark;
    if (release != nullptr) release(released);
  });
  return [callback = required(callback, "the callback"), owned](Arguments... arguments) {
    const InCallback mark;
    callback(owned.get(), arguments...);
  };
}

}  // namespace

Options options_for(Use use, const chunkrun_options* handle) {
  if (handle == nullptr) return {};
  Options options = options_of(handle)->copy();
  for (const auto& [name, uses] : options.given) {
    if ((uses & use) != 0) continue;
    throw UsageError(
        fmt::format("the option {} would have no effect on this call. Give it options of its own.",
                    quote(name)));
  }
  options.job.run.stop = options.stop.get_token();
  return options;
}

std::function<void(const std::string&)> warner_of(const Options& options) {
  if (options.job.manager.on_warning) return options.job.manager.on_warning;
  return [](const std::string& message) {
    std::fprintf(stderr, "chunkrun: warning: %s\n", message.c_str());
  };
}

StoredAs stored_as(const Job& job, const std::string& output) {
  StoredAs stored{job.output_type, job.nodata};
  if (job.output_types.contains(output)) stored.type = job.output_types.at(output);
  if (job.output_nodata.contains(output)) stored.nodata = job.output_nodata.at(output);
  return stored;
}

void require_outputs(const Job& job, const std::vector<std::string>& outputs) {
  const auto require = [&](const auto& by_name) {
    for (const auto& [name, value] : by_name) {
      if (contains(outputs, name)) continue;
      throw UsageError(fmt::format("a type or nodata value is for {}, which is not among {}.",
                                   quote(name), quote_all(outputs)));
    }
  };
  require(job.output_types);
  require(job.output_nodata);
}

}  // namespace chunkrun::c

using namespace chunkrun;
using namespace chunkrun::c;

chunkrun_status chunkrun_options_create(chunkrun_options** options) {
  return guarded([&] {
    chunkrun_options*& made = cleared(options);
    made = static_cast<chunkrun_options*>(
        add_handle(Kind::options, std::make_shared<Locked<Options>>(Options{})));
  });
}

chunkrun_status chunkrun_options_free(chunkrun_options* options) {
  return guarded([&] { free_handle(Kind::options, options); });
}

chunkrun_status chunkrun_options_set(chunkrun_options* options, const char* name,
                                     const char* value) {
  return guarded([&] {
    options_of(options)->change([&](Options& set) {
      set_option(set, required(name, "the name"), required(value, "the value"));
    });
  });
}

chunkrun_status chunkrun_options_set_integer(chunkrun_options* options, const char* name,
                                             int64_t value) {
  return guarded([&] {
    options_of(options)->change(
        [&](Options& set) { set_option(set, required(name, "the name"), std::to_string(value)); });
  });
}

chunkrun_status chunkrun_options_set_fortran_communicator(chunkrun_options* options,
                                                          int communicator) {
  return guarded([&] {
    options_of(options)->change([&](Options& set) {
      check_communicator(communicator);
      set.communicator = communicator;
      set.given["communicator"] = for_manager | for_job;
    });
  });
}

chunkrun_status chunkrun_options_on_warning(chunkrun_options* options, chunkrun_on_warning callback,
                                            void* data, chunkrun_release release) {
  return guarded([&] {
    const auto warn = bound(callback, data, release);
    options_of(options)->change([&](Options& set) {
      set.job.manager.on_warning = [warn](const std::string& message) { warn(message.c_str()); };
      set.given["on_warning"] = for_manager | for_job | for_store | for_new_store;
    });
  });
}

chunkrun_status chunkrun_options_on_progress(chunkrun_options* options,
                                             chunkrun_on_progress callback, void* data,
                                             chunkrun_release release) {
  return guarded([&] {
    const auto tell = bound(callback, data, release);
    options_of(options)->change([&](Options& set) {
      set.job.run.on_progress = tell;
      set.given["on_progress"] = for_run | for_job;
    });
  });
}

chunkrun_status chunkrun_options_on_record(chunkrun_options* options, const char* name,
                                           chunkrun_on_record callback, void* data,
                                           chunkrun_release release) {
  return guarded([&] {
    const auto take = bound(callback, data, release);
    options_of(options)->change([&](Options& set) {
      const Record record{required(name, "the name"), take};
      std::erase_if(set.records, [&](const Record& other) { return other.name == record.name; });
      set.records.push_back(record);
      set.given["on_record"] = for_run;
    });
  });
}

chunkrun_status chunkrun_options_cancel(chunkrun_options* options) {
  return guarded([&] { options_of(options)->copy().stop.request_stop(); });
}

chunkrun_status chunkrun_options_renew(chunkrun_options* options) {
  return guarded([&] {
    options_of(options)->change([](Options& set) {
      if (set.stop.stop_requested()) set.stop = {};
    });
  });
}
