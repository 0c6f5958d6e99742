#include "common/os/resource_limits.h"

#include <fstream>
#include <map>
#include <string>

#include "common/files/private_folder.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

CgroupLimits LimitsWith(const std::string& memberships,
                        const std::map<std::string, std::string>& files) {
  const auto folder = PrivateFolder::Create();
  const std::filesystem::path root = (*folder)->path();
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  };
  write("proc/self/cgroup", memberships);
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  return CgroupLimits::Read(root);
}

TEST(ResourceLimitsTest, AContainerSeesItsOwnGroupAsTheRoot) {
  const CgroupLimits limits = LimitsWith(
      "0::/", {{"cpu.max", "250000 100000"}, {"memory.max", "4096"}});
  EXPECT_EQ(limits.cores, 2.5);
  EXPECT_EQ(limits.bytes, 4096);
}

TEST(ResourceLimitsTest, TheTightestGroupOnTheWayCounts) {
  const CgroupLimits limits =
      LimitsWith("0::/a/b", {{"a/cpu.max", "100000 100000"},
                             {"a/memory.max", "max"},
                             {"a/b/cpu.max", "400000 100000"},
                             {"a/b/memory.max", "7"},
                             {"c/memory.max", "1"}});
  EXPECT_EQ(limits.cores, 1);
  EXPECT_EQ(limits.bytes, 7);
}

TEST(ResourceLimitsTest, Version1) {
  const CgroupLimits limits =
      LimitsWith("4:memory:/pod\n3:cpu,cpuacct:/pod",
                 {{"cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                  {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                  {"memory/pod/memory.limit_in_bytes", "9"}});
  EXPECT_EQ(limits.cores, 0.5);
  EXPECT_EQ(limits.bytes, 9);
}

TEST(ResourceLimitsTest, NoLimit) {
  const CgroupLimits limits =
      LimitsWith("0::/\n1:cpu:/", {{"cpu.max", "max 100000"},
                                   {"memory.max", "max"},
                                   {"cpu/cpu.cfs_quota_us", "-1"},
                                   {"cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.cores, std::nullopt);
  EXPECT_EQ(limits.bytes, std::nullopt);
}

}  // namespace
}  // namespace lockstep
