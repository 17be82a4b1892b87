#pragma once

#include "job/job_inputs.hpp"

/// What a job's outputs say about themselves.
namespace chunkrun {

/// A field's own input gives it its attributes. Any other field takes just the place of the grid:
/// its dimensions, coordinates and mapping.
Metadata field_metadata(const Job& job, const JobInputs& inputs, const std::string& field);

/// For cells that are made from that input's, in its units.
Metadata derived_metadata(const InputDataset& input);

/// Adds a first axis for snapshots, whose coordinate is the steps taken.
void add_step_axis(Metadata& metadata, std::int64_t every, std::int64_t count);

/// Turns a field's metadata into that of its samples: a row for each step, and a column for each
/// receiver, with the receivers' rows and columns as coordinates.
Metadata trace_metadata(Metadata field, const std::string& name, const Receivers& receivers,
                        std::int64_t steps);

/// A record's: the slices' axes, and then one whose coordinate is the steps taken.
Metadata record_metadata(const Job& job, const JobInputs& inputs, const std::string& name);

}  // namespace chunkrun
