// The cases of Pad and Pool.
#include "absl/strings/str_cat.h"
#include "common/kernels/self_test/cases.h"

namespace lockstep::self_test {
namespace {

Kernels Paddings(Arrays& arrays, Extent spacing) {
  const auto pad = [&](int64_t images, int channels) {
    return PadArgs{.images = images,
                   .channels = channels,
                   .input = {4, 3},
                   .output = {13, 9},
                   .offset = {2, 1},
                   .spacing = spacing,
                   .x = arrays.Noise(images * 12 * channels),
                   .y = arrays.Noise(images * 117 * channels)};
  };
  return {pad(41, 5), pad(7, 8), pad(0, 4)};
}

Kernels PoolingPasses(Arrays& arrays, const Pooling& pooling, int turn) {
  const int64_t planes = pooling.images * pooling.channels;
  const int64_t in = planes * pooling.geometry.input.area();
  const int64_t out = planes * pooling.geometry.output.area();
  // Small integers make ties common.
  const float* const x = pooling.images < 10 ? arrays.WildNoise(in, 4)
                         : turn % 2 == 0     ? arrays.Noise(in)
                                             : arrays.Integers(in, 3);
  float* const y = arrays.Noise(out);
  return {PoolArgs{pooling, x, y},
          PoolBackwardArgs{pooling, x, y, arrays.Noise(out),
                           arrays.GradientOf(ActivationFor(turn), in),
                           arrays.Noise(in)}};
}

}  // namespace

void AddImageCases(Cases& cases) {
  for (const Extent spacing : {Extent{1, 1}, Extent{2, 3}, Extent{3, 1}}) {
    cases.push_back(
        {absl::StrCat("spacing ", spacing.height, " x ", spacing.width),
         [=](Arrays& arrays) { return Paddings(arrays, spacing); }});
  }

  const WindowGeometry geometries[] = {
      {{6, 4}, {3, 2}, {2, 2}, {2, 2}},
      {{2, 8}, {1, 4}, {2, 2}, {2, 2}},
      {{7, 6}, {3, 3}, {2, 2}, {2, 2}},
      {{5, 7}, {5, 4}, {3, 3}, {1, 2}, {1, 1}},
      {{7, 5}, {3, 2}, {1, 2}, {3, 3}},
      {{7, 4}, {3, 2}, {3, 3}, {3, 3}, {1, 1}}};
  int turn = -1;
  for (const WindowGeometry& geometry : geometries) {
    for (const Pooling::Kind kind : {Pooling::kMax, Pooling::kAverage}) {
      const auto add = [&](int64_t images, int channels) {
        const Pooling pooling = {kind, images, channels, geometry};
        cases.push_back(
            {absl::StrCat(images, " images of ", geometry.input.height, " x ",
                          geometry.input.width, " x ", channels,
                          kind == Pooling::kMax ? ", maximum" : ", average"),
             [pooling, turn](Arrays& arrays) {
               return PoolingPasses(arrays, pooling, turn);
             }});
      };
      for (const int channels : {1, 19, 32}) {
        ++turn;
        add(23, channels);
      }
      add(3, 4);
      add(0, 4);
    }
  }
}

}  // namespace lockstep::self_test
