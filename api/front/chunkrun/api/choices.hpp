#pragma once

#include <chunkrun/api/draw.hpp>
#include <chunkrun/api/job.hpp>

/// Options as users write them, for the command and the bindings. All throw UsageError.
namespace chunkrun {

template <class Choice>
std::vector<std::string> choice_names();
template <>
std::vector<std::string> choice_names<Align>();
template <>
std::vector<std::string> choice_names<Colormap>();
template <>
std::vector<std::string> choice_names<KernelChoice>();

/// Where `name` is among `names`. The error lists them.
std::size_t index_of_choice(std::string_view name, const std::vector<std::string>& names);

template <class Choice>
Choice parse_choice(std::string_view name) {
  return static_cast<Choice>(index_of_choice(name, choice_names<Choice>()));
}

/// Reads `90s`, `1.5h` or `2:30:00`.
Seconds parse_duration(std::string_view text);

/// Reads a count of steps, or a duration.
std::variant<std::int64_t, Seconds> parse_checkpoint_interval(std::string_view text);

/// Reads any number. A 64-bit integer is kept exactly.
long double parse_nodata(std::string_view text);

/// Reads `-5,30` or `2%,98%`.
std::pair<ColourLimit, ColourLimit> parse_colour_range(std::string_view text);

/// A GridJob's boundary, from what was given as for a stencil: the field u's, or else the common
/// one. No other field may have one.
std::optional<Boundary> only_boundary(const Boundaries& given);

/// The field that an input with no name stands for, beside those that are `named`. Empty if that is
/// not clear.
std::optional<std::string> default_input(const Stencil& stencil,
                                         const std::vector<std::string>& named);

/// What the job asks of a device. It opens the inputs, to learn their types.
DeviceNeeds needs_of(const Job& job);

/// As select_devices(), but it warns if a better device is hidden or passed over, or if a chosen
/// one is inexact. `needs` may be empty, and is asked only if some device could not do all work.
std::vector<DeviceInfo> choose_devices(const std::vector<DeviceInfo>& available,
                                       std::string_view selection,
                                       const std::function<DeviceNeeds()>& needs,
                                       const std::function<void(const std::string&)>& on_warning);

/// As parse_size(), where a percentage is of the smallest device's memory.
std::int64_t parse_device_budget(std::string_view text, const std::vector<DeviceInfo>& devices);

/// The steps to take if a user gives none: one, or a million with a stop test.
std::int64_t default_steps(const std::optional<Stencil>& stencil);

/// Until Slurm ends this job, if it is one of Slurm's.
std::optional<Seconds> slurm_time_left();

}  // namespace chunkrun
