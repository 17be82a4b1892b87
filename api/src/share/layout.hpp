#pragma once

#include <array>
#include <atomic>
#include <chunkrun/api/shared_job.hpp>
#include <span>

/// What a job and its readers keep in their segment: a Control, and then each seat's slots' cells.
/// Every word has one writer, and neither side takes the other's words on trust.
namespace chunkrun::share {

inline constexpr std::uint64_t magic = 0x6e75726b6e756863;  // "chunkrun"
inline constexpr std::int64_t version = 1;
/// For a job on volumes, which sets Control::planes. Its readers ask for boxes of whole lines.
inline constexpr std::int64_t version_for_volumes = 2;
inline constexpr std::size_t seat_count = 4;
inline constexpr std::size_t slots_in_seat = 4;
inline constexpr std::int64_t most_slot_bytes = std::int64_t{1} << 20;
/// A request has a bit for each field, and counts in the bits above those.
inline constexpr std::size_t most_fields = 40;
inline constexpr std::uint64_t fields_mask = (std::uint64_t{1} << most_fields) - 1;
inline constexpr std::size_t most_devices = 64;
inline constexpr std::size_t most_records = 128;

using Word = std::atomic<std::int64_t>;
static_assert(Word::is_always_lock_free);

/// Written once, with `magic` last.
struct Header {
  std::uint64_t magic;
  std::int64_t version;
  std::int64_t process;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t cell_bytes;
  std::int64_t slices;
  std::int64_t steps;
  std::int64_t slot_bytes;
  /// Each name is followed by a line end, and the last by a NUL too.
  std::array<char, 8192> fields;
  std::array<char, 8192> devices;
};

/// The words of a JobStatus that change. `sequence` is odd while they do.
struct Figures {
  Word sequence;
  std::array<Word, 16 + 16 * most_devices> words;
};

/// One region on its way to a reader.
struct Slot {
  /// The reader sets these, and then adds 1 to `asked`.
  Word request, field, top, left, bottom, right;
  Word asked;
  /// The job sets `is_filled`, and then copies `asked` to `served`.
  Word is_filled;
  Word served;
};

enum class Verdict : std::int64_t { held, no_room, was_idle, run_ended };

/// One reader's place, which it has for as long as it locks the seat's byte of the file.
struct Seat {
  /// The reader's. With no field's bit set, it gives the step back.
  Word request;
  /// The job sets these, and then copies `request` to `answered`. A verdict of `held` may change.
  Word step, slice, verdict;
  Word answered;
  std::array<Slot, slots_in_seat> slots;
};

/// As Header::fields, and written before it. A job of the first release leaves zeros there, which
/// mean none.
using RecordNames = std::array<char, 2560>;

struct alignas(4096) Control {
  Header header;
  Figures figures;
  std::array<Seat, seat_count> seats;
  RecordNames records;
  /// Written before the header too.
  std::int64_t planes;
};
static_assert(sizeof(Control) == 28672, "another size needs another version");

/// What a header says. Its status has no figures.
struct Description {
  JobStatus status;
  std::int64_t slot_bytes = 0;

  /// Those of a cell, or of a volume's line.
  std::int64_t cell_bytes() const { return status.size().depth() * size_of(status.type); }
  std::int64_t segment_bytes() const { return cells_offset(seat_count, 0); }
  std::int64_t cells_offset(std::size_t seat, std::size_t slot) const;
};

/// Throws UsageError if the names do not fit.
Header header_for(const Description& description);

RecordNames record_names_for(const JobStatus& status);
/// Takes any bytes, and throws as parse_header() does.
std::vector<RecordValue> parse_record_names(const RecordNames& names);

/// Gives the description of a volume the word that Control::planes held. Throws as parse_header()
/// does.
void add_planes(Description& description, std::int64_t planes);
/// Takes any bytes from the start of a segment of that size. Throws UsageError, with a clause for a
/// message.
Description parse_header(std::span<const std::byte> bytes, std::int64_t segment_bytes);

void write_figures(const JobStatus& status, Figures& figures);
/// `status` must list the devices and records. Returns false if the job was writing, and the
/// figures are mixed.
bool read_figures(const Figures& figures, JobStatus& status);

}  // namespace chunkrun::share
