#include <atomic>
#include <chunkrun/core/device_words.hpp>
#include <thread>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace chunkrun::test::core_disk_cache {

TEST_CASE("a cache gives back whole entries or nothing", "[core]") {
  const Scratch folder;
  const DiskCache cache(folder / "new" / "cache");
  CHECK(!cache.find("key"));
  cache.keep("key", "value");
  CHECK(cache.find("key") == "value");
  CHECK(!cache.find("other"));
  const fs::path file = fs::directory_iterator(folder / "new" / "cache")->path();
  const std::string whole = read_file(file);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    write_file(file, whole.substr(0, i));
    CHECK(!cache.find("key"));
    write_file(file, std::string(whole).replace(i, 1, "~"));
    CHECK(!cache.find("key"));
  }
  const DiskCache unwritable(file / "below a file");
  unwritable.keep("key", "value");
  CHECK(!unwritable.find("key"));
}

TEST_CASE("many writers share a cache", "[core][threads]") {
  const Scratch folder;
  std::atomic<int> faults = 0;
  {
    std::vector<std::jthread> threads;
    for (const char letter : {'a', 'b', 'c', 'd'}) {
      threads.emplace_back([&, letter] {
        const DiskCache cache(folder.path());
        for (int i = 0; i < 50; ++i) {
          cache.keep("key", std::string(9999, letter));
          const std::string found = cache.find("key").value_or("?");
          if (found != std::string(9999, found.front())) ++faults;
        }
      });
    }
  }
  CHECK(faults == 0);
  CHECK(folder.names().size() == 1);
}

TEST_CASE("a program is kept by its source and options, and runs when loaded again",
          "[core][slow]") {
  const Scratch folder;
  const auto result_with = [&](const std::string& options) {
    Context context(test_device(), DiskCache(folder.path()));
    const cl::Kernel kernel =
        context.make_kernel("kernel void put(global ulong* word) { *word = N; }", options, "put");
    const cl::Buffer buffer = context.make_buffer(8);
    const cl::Queue queue = context.make_queue();
    cl::Arguments(kernel.get()).add(buffer.get());
    cl::launch(queue.get(), kernel.get(), {1, 1}, {1, 1});
    std::uint64_t word = 0;
    cl::wait(cl::read_words(queue.get(), buffer.get(), {&word, 1}).get());
    return word;
  };
  CHECK(result_with("-DN=1") == 1);
  const fs::path entry = folder / folder.names().at(0);
  const auto written = fs::last_write_time(entry);
  CHECK(result_with("-DN=2") == 2);
  CHECK(result_with("-DN=1") == 1);
  CHECK(folder.names().size() == 2);
  CHECK(fs::last_write_time(entry) == written);
}

}  // namespace chunkrun::test::core_disk_cache
