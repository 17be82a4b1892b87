#include <chunkrun/core/host_limits.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace chunkrun::test::core_host_limits {
namespace {

std::int64_t limit_with(const std::map<std::string, std::string>& files) {
  const Scratch root;
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    write_file(root / name, text);
  }
  return host_memory_limit(root.path());
}

}  // namespace

TEST_CASE("the tightest limit of a cgroup or its parents is the host's", "[core]") {
  const std::string group = "/system.slice/kubepods.slice:cri-containerd:0a1b";
  const std::string folder = "sys/fs/cgroup" + group;
  const std::pair member{"proc/self/cgroup", "0::" + group + "\n"};
  CHECK(limit_with({member, {folder + "/memory.max", "1073741824\n"}}) == gibibyte);
  CHECK(limit_with(
            {member, {folder + "/memory.max", "max\n"}, {folder + "/memory.high", "1048576\n"}}) ==
        mebibyte);
  CHECK(limit_with({member,
                    {folder + "/memory.max", "1073741824\n"},
                    {"sys/fs/cgroup/system.slice/memory.max", "1048576\n"}}) == mebibyte);
  CHECK(limit_with({{"proc/self/cgroup", "5:pids:/\n4:cpu,memory:/a:b\n"},
                    {"sys/fs/cgroup/memory/a:b/memory.limit_in_bytes", "1048576\n"}}) == mebibyte);
  CHECK(limit_with({member, {folder + "/memory.max", "max\n"}}) == limit_with({}));
}

}  // namespace chunkrun::test::core_host_limits
