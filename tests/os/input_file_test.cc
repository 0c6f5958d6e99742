#include "common/files/input_file.h"

#include <sys/mman.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "gmock/gmock.h"

namespace lockstep {
namespace {

TEST(InputFileDeathTest, AMappingThatIsCutShortReadsAsZerosAndSaysSo) {
  const std::string path = testing::TempDir() + "/lockstep-input-file-test";
  std::ofstream(path) << std::string(1 << 16, 'x');
  const auto file = *InputFile::Open(path);
  const SharedBytes bytes = *file->Map();
  EXPECT_EQ(bytes.data()[40'000], 'x');
  EXPECT_FALSE(file->HasChanged());
  std::filesystem::resize_file(path, 10);
  EXPECT_TRUE(file->HasChanged());
  EXPECT_EQ(*static_cast<const volatile char*>(bytes.data() + 50'000), 0);
  EXPECT_EQ(bytes.data()[0], 'x');

  // Any other bus error still ends the process.
  const auto* const other = static_cast<const volatile char*>(
      mmap(nullptr, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0));
  EXPECT_DEATH((void)*other, "");
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace lockstep
