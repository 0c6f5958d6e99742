#include "common/data/pixels/augmentation.h"

#include <set>
#include <vector>

#include "common/data/pixels/packed_image.h"
#include "gmock/gmock.h"

namespace lockstep {
namespace {

v1::Image AugmentedImage(int height, int width,
                         v1::ImageOptions::Augmentation way) {
  v1::Image image;
  image.set_height(height);
  image.set_width(width);
  image.add_augment(way);
  return image;
}

// Red grows to the right and green downwards, so a pixel says where it was.
Picture Ramps(int64_t height, int64_t width) {
  Picture picture = {height, width, 3};
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      picture.values.push_back(256 * x / width);
      picture.values.push_back(256 * y / height);
      picture.values.push_back(100);
    }
  }
  return picture;
}

std::vector<uint8_t> AugmentedPixels(const Picture& picture,
                                     const v1::Image& image, int draw) {
  constexpr float kGuard = 7;
  std::vector<float> packed(PackedImageFloats(image) + 1, kGuard);
  (Augments(image, v1::ImageOptions::AUGMENTATION_CROP)
       ? PackCanvas
       : PackMiddle)(picture.view(), image, packed.data());
  Augment(image, Random(1, Random::kShuffle).Fork(draw), packed.data());
  EXPECT_EQ(packed.back(), kGuard);
  const auto* const bytes = reinterpret_cast<const uint8_t*>(packed.data());
  return {bytes, bytes + ElementCount(ImageShape(image))};
}

TEST(AugmentationTest, AFlipMirrorsAboutHalfOfTheImages) {
  const Picture picture = Ramps(1, 3);
  const std::vector<uint8_t> mirrored = {170, 0, 100, 85, 0, 100, 0, 0, 100};
  int flips = 0;
  for (int draw = 0; draw < 400; ++draw) {
    const auto pixels = AugmentedPixels(
        picture, AugmentedImage(1, 3, v1::ImageOptions::AUGMENTATION_FLIP),
        draw);
    EXPECT_THAT(pixels, testing::AnyOf(picture.values, mirrored));
    flips += pixels == mirrored ? 1 : 0;
  }
  EXPECT_NEAR(flips, 200, 40);
}

TEST(AugmentationTest, CropsHaveTheirAreaAndRatioAndReachEveryEdge) {
  const Picture picture = Ramps(192, 256);
  const v1::Image image =
      AugmentedImage(64, 64, v1::ImageOptions::AUGMENTATION_CROP);
  std::set<double> areas;
  std::set<double> ratios;
  std::set<int> reds;
  std::set<int> greens;
  for (int draw = 0; draw < 300; ++draw) {
    const auto pixels = AugmentedPixels(picture, image, draw);
    const uint8_t* const last = &pixels[pixels.size() - 3];
    // The pixels' middles are 63 apart.
    const double across = (last[0] - pixels[0]) / 252.0;
    const double down = (last[1] - pixels[1]) / 252.0;
    areas.insert(across * down);
    ratios.insert(across * 256 / (down * 192));
    reds.insert({pixels[0], last[0]});
    greens.insert({pixels[1], last[1]});
  }
  EXPECT_NEAR(*areas.begin(), 0.35, 0.03);
  EXPECT_GT(*areas.rbegin(), 0.85);
  EXPECT_NEAR(*ratios.begin(), 0.75, 0.04);
  EXPECT_NEAR(*ratios.rbegin(), 1.33, 0.04);
  for (const std::set<int>* edges : {&reds, &greens}) {
    EXPECT_LT(*edges->begin(), 4);
    EXPECT_GT(*edges->rbegin(), 251);
  }
}

TEST(AugmentationTest, AnyPictureCanBeCroppedToAnySize) {
  for (const int height : {1, 2, 7, 300}) {
    for (const int width : {1, 3, 50, 999}) {
      for (const auto& [rows, columns] :
           {std::pair(1, 1), {1, 40}, {33, 2}, {9, 9}}) {
        const auto pixels = AugmentedPixels(
            Ramps(height, width),
            AugmentedImage(rows, columns, v1::ImageOptions::AUGMENTATION_CROP),
            height + width);
        for (size_t blue = 2; blue < pixels.size(); blue += 3)
          ASSERT_EQ(pixels[blue], 100);
      }
    }
  }
}

TEST(AugmentationTest, ColourKeepsGreyGreyAndChangesItsBrightness) {
  const Picture grey = {1, 1, 3, {100, 100, 100}};
  std::set<int> values;
  for (int draw = 0; draw < 400; ++draw) {
    const auto pixels = AugmentedPixels(
        grey, AugmentedImage(1, 1, v1::ImageOptions::AUGMENTATION_COLOR), draw);
    EXPECT_THAT(pixels, testing::Each(pixels[0]));
    values.insert(pixels[0]);
  }
  EXPECT_NEAR(*values.begin(), 60, 1);
  EXPECT_NEAR(*values.rbegin(), 140, 1);
}

}  // namespace
}  // namespace lockstep
