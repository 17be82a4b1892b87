#include <chunkrun/io/atomic_file.hpp>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace chunkrun::test::io_atomic_file {

TEST_CASE("a file is replaced only on request, and only by a commit", "[io]") {
  const Scratch folder;
  write_file(folder / "out", "old");
  fs::permissions(folder / "out", fs::perms::owner_read | fs::perms::owner_write);
  CHECK_THAT(message_of([&] { const AtomicFile file(folder / "out", IfExists::refuse); }),
             Contains("ask to replace it"));
  write_file(AtomicFile(folder / "out", IfExists::replace).draft(), "abandoned");
  CHECK(read_file(folder / "out") == "old");

  AtomicFile file(folder / "out", IfExists::replace);
  CHECK(folder.names() == std::vector<std::string>{"out"});
  write_file(file.draft(), "new");
  file.commit();
  CHECK(read_file(folder / "out") == "new");
  CHECK(fs::status(folder / "out").permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(folder.names() == std::vector<std::string>{"out"});
}

TEST_CASE("if the name is taken during the job, both files survive", "[io]") {
  const Scratch folder;
  fs::path draft;
  {
    AtomicFile file(folder / "out", IfExists::refuse);
    draft = file.draft();
    write_file(draft, "ours");
    write_file(folder / "out", "theirs");
    CHECK_THAT(message_of<IoError>([&] { file.commit(); }), Contains(draft.string()));
  }
  CHECK(read_file(folder / "out") == "theirs");
  CHECK(read_file(draft) == "ours");
}

TEST_CASE("a link is written through, and a long name has room", "[io]") {
  const Scratch folder;
  const std::string long_name(255, 'n');
  fs::create_symlink(long_name, folder / "link");
  AtomicFile file(folder / "link", IfExists::refuse);
  write_file(file.draft(), "new");
  file.commit();
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(read_file(folder / long_name) == "new");
}

TEST_CASE("a place that cannot take a file is refused at once", "[io]") {
  const Scratch folder;
  const auto refusal_of = [](const fs::path& path) {
    return message_of([&] { const AtomicFile file(path, IfExists::replace); });
  };
  CHECK_THAT(refusal_of(folder / "no/such/out"), Contains("folder does not exist"));
  CHECK_THAT(refusal_of(folder.path()), Contains("names a folder"));
  CHECK_THAT(refusal_of("/dev/null"), Contains("not an ordinary file"));
}

}  // namespace chunkrun::test::io_atomic_file
