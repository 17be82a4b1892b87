#pragma once

namespace chunkrun {

/// What to do if an output's name is taken.
enum class IfExists { refuse, replace };

}  // namespace chunkrun
