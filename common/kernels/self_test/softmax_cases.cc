// The cases of Softmax and CrossEntropy. Some labels name no class.
#include "absl/strings/str_cat.h"
#include "common/kernels/self_test/cases.h"

namespace lockstep::self_test {
namespace {

Kernels SoftmaxPasses(Arrays& arrays, int64_t vectors, int64_t width,
                      bool extreme) {
  const int64_t size = vectors * width;
  const float* const x = extreme ? arrays.WildNoise(size, width)
                                 : arrays.Noise(size, width == 10 ? 90 : 3);
  float* const y = arrays.Noise(size);
  const float* const labels = arrays.Ids(vectors, width);
  const ActivationGradient gradient =
      arrays.GradientOf(ActivationFor(width + extreme), size);
  return {SoftmaxArgs{vectors, width, x, y},
          SoftmaxBackwardArgs{vectors, width, y, arrays.Noise(size), gradient,
                              arrays.Noise(size)},
          CrossEntropyArgs{.vectors = vectors,
                           .width = width,
                           .logits = x,
                           .labels = labels,
                           .out = arrays.Noise(vectors)},
          CrossEntropyArgs{vectors, width, x, labels, arrays.Noise(vectors),
                           gradient, arrays.Noise(size)}};
}

// Few identities, so that many rows share one.
Kernels MaskedScores(Arrays& arrays, int64_t rows, int64_t identity_width) {
  float* const scores = arrays.Noise(rows * rows, 3);
  float* const labels = arrays.Noise(rows);
  return {MaskScoresArgs{rows, identity_width, arrays.Noise(rows),
                         arrays.Ids(rows * identity_width, 3), scores, labels},
          CrossEntropyArgs{
              rows, rows, scores, labels, nullptr, {}, arrays.Noise(rows)},
          CrossEntropyArgs{rows,
                           rows,
                           scores,
                           labels,
                           arrays.Noise(rows),
                           {},
                           arrays.Noise(rows * rows)}};
}

}  // namespace

void AddSoftmaxCases(Cases& cases) {
  for (const int64_t rows : {0, 1, 37}) {
    cases.push_back({absl::StrCat("a lane of ", rows), [=](Arrays& arrays) {
                       return MaskedScores(arrays, rows, 1 + rows % 3);
                     }});
  }
  const int64_t sizes[][2] = {{0, 3},    {131, 1},  {131, 2}, {131, 10},
                              {131, 16}, {131, 77}, {9, 33}};
  for (const auto& size : sizes) {
    for (const bool extreme : {false, true}) {
      cases.push_back({absl::StrCat(size[0], " vectors of ", size[1],
                                    extreme ? " with extreme numbers" : ""),
                       [=](Arrays& arrays) {
                         return SoftmaxPasses(arrays, size[0], size[1],
                                              extreme);
                       }});
    }
  }
}

}  // namespace lockstep::self_test
