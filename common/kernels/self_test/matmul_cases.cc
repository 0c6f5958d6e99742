// The cases of MatMul, BatchMatMul and WeightGradient.
#include "absl/strings/str_cat.h"
#include "common/kernels/self_test/cases.h"

namespace lockstep::self_test {
namespace {

struct ProductSize {
  int64_t m, n, k;
};

// The two bits of `layout` say which factors are transposed.
Kernels PlainProduct(Arrays& arrays, ProductSize size, int layout, int turn) {
  const auto [m, n, k] = size;
  MatMulArgs args = {m, n, k, NoiseMatrix(arrays, m, k, layout % 2),
                     NoiseMatrix(arrays, k, n, layout / 2)};
  if (turn % 3 > 0) {
    args.bias = arrays.Noise(n);
    args.activation = ActivationFor(turn);
  } else {
    args.activation_gradient = arrays.GradientOf(ActivationFor(turn), m * n);
  }
  args.out = arrays.Noise(m * n);
  return {args};
}

// The 3 x 2 windows, at strides 2 and 1, of images that have 15 of them.
// Without dilation, a line of a window is one run of values.
Operand Windows(Arrays& arrays, int64_t images, int channels, int dilation) {
  const int64_t line = (5 + dilation) * channels;
  const int64_t image = (5 + 2 * dilation) * line;
  const Axis window = dilation == 1 ? Axis{.outer_stride = line,
                                           .inner_size = 2 * channels,
                                           .inner_stride = 1}
                                    : Axis{dilation * line, 2,
                                           dilation * channels, channels, 1};
  return {
      arrays.Noise(images * image), {image, 3, 2 * line, 5, channels}, window};
}

Kernels WindowsAndAMirroredKernel(Arrays& arrays, int channels, int dilation) {
  const int64_t tap = 19 * channels;
  const Operand mirrored = {
      arrays.Noise(6 * tap) + 5 * tap,
      {.outer_stride = -tap, .inner_size = channels, .inner_stride = 1},
      {.outer_stride = channels}};
  return {MatMulArgs{.m = 14 * 15,
                     .n = 19,
                     .k = 6 * channels,
                     .a = Windows(arrays, 14, channels, dilation),
                     .b = mirrored,
                     .out = arrays.Noise(14 * 15 * 19)}};
}

Kernels ArrayAtAnOddAddress(Arrays& arrays, int odd) {
  int count = 0;
  const auto array = [&] {
    return arrays.Noise(24 * 24) + (count++ == odd ? 1 : 0);
  };
  const Operand a = Operand::RowMajor(array(), 24);
  const Operand b = Operand::RowMajor(array(), 24);
  const float* bias = array();
  const ActivationGradient gradient = {ActivationFor(2), array()};
  return {MatMulArgs{24, 24, 24, a, b, bias, {}, {}, array()},
          MatMulArgs{24, 24, 24, a, b.Transposed(), {}, {}, gradient, array()}};
}

// Each result replaces the activation's output that it is carried back through.
Kernels GradientInPlace(Arrays& arrays, int64_t n, int turn) {
  float* const out = arrays.Noise(45 * n);
  return {MatMulArgs{.m = 45,
                     .n = n,
                     .k = 400,
                     .a = NoiseMatrix(arrays, 45, 400, false),
                     .b = NoiseMatrix(arrays, 400, n, true),
                     .activation_gradient = {ActivationFor(turn), out},
                     .out = out}};
}

// Sums that are denormal, or that underflow to -0. Not even a bias of -0 may
// keep that sign.
Kernels TinyNumbers(Arrays& arrays, float scale) {
  const Operand a = Operand::RowMajor(arrays.Noise(9 * 37, scale), 37);
  const Operand b = Operand::RowMajor(arrays.Noise(37 * 12, scale), 12);
  const float* bias =
      arrays.New(12, [](Random /*random*/, int64_t /*i*/) { return -0.0F; });
  const SummedLanes lanes = {{4, {0, 4}, 1, 37}, {0, 4}};
  return {MatMulArgs{9, 12, 37, a, b, bias, {}, {}, arrays.Noise(9 * 12)},
          MatMulArgs{9, 12, 37, a, b, nullptr, {}, {}, arrays.Noise(9 * 12)},
          WeightGradientArgs{9, 12, a, b.data, 1, lanes, true,
                             arrays.Noise(10 * 12)}};
}

Kernels ExtremeNumbers(Arrays& arrays, int turn) {
  const Operand a = Operand::RowMajor(arrays.WildNoise(33 * 5, 8), 5);
  const Operand b = Operand::RowMajor(arrays.WildNoise(5 * 20, 8), 20);
  const SummedLanes lanes = {{2, {0, 2}, 1, 5}, {0, 2}};
  return {MatMulArgs{33,
                     20,
                     5,
                     a,
                     b,
                     arrays.WildNoise(20, 8),
                     ActivationFor(turn),
                     {},
                     arrays.Noise(33 * 20)},
          WeightGradientArgs{33, 20, a, b.data, 1, lanes, true,
                             arrays.Noise(34 * 20)}};
}

void AddProductCases(Cases& cases) {
  const ProductSize sizes[] = {
      {0, 5, 3},      {1, 1, 1},    {5, 7, 3},      {6, 16, 9},
      {13, 17, 257},  {7, 129, 31}, {199, 3, 300},  {3, 263, 256},
      {67, 65, 66},   {401, 33, 2}, {2, 49, 1031},  {130, 132, 36},
      {12, 20, 1540}, {5, 0, 3},    {5, 8, 0},      {301, 1, 17},
      {40, 1, 500},   {50, 32, 9},  {19, 144, 770}, {400, 16, 600}};
  int turn = 0;
  for (const ProductSize size : sizes) {
    for (int layout = 0; layout < 4; ++layout, ++turn) {
      cases.push_back({absl::StrCat(size.m, " x ", size.n, " x ", size.k,
                                    ", layout ", layout),
                       [=](Arrays& arrays) {
                         return PlainProduct(arrays, size, layout, turn);
                       }});
    }
  }
  for (const int channels : {1, 3, 8, 47}) {
    for (const int dilation : {1, 2}) {
      cases.push_back({absl::StrCat("windows of ", channels,
                                    " channels, dilation ", dilation),
                       [=](Arrays& arrays) {
                         return WindowsAndAMirroredKernel(arrays, channels,
                                                          dilation);
                       }});
    }
  }
  for (int i = 0; i < 5; ++i) {
    cases.push_back(
        {absl::StrCat("array ", i, " at an odd address"),
         [=](Arrays& arrays) { return ArrayAtAnOddAddress(arrays, i); }});
    cases.push_back(
        {absl::StrCat("extreme numbers, activation ", i),
         [=](Arrays& arrays) { return ExtremeNumbers(arrays, i); }});
  }
  for (int i = 0; i < 5; ++i) {
    for (const int64_t n : {1, 19, 80}) {
      cases.push_back(
          {absl::StrCat(n, " columns in place, activation ", i),
           [=](Arrays& arrays) { return GradientInPlace(arrays, n, i); }});
    }
  }
  for (const float scale : {1e-20F, 1e-30F}) {
    cases.push_back(
        {absl::StrCat("numbers below ", scale),
         [=](Arrays& arrays) { return TinyNumbers(arrays, scale); }});
  }
}

Kernels BatchOfProducts(Arrays& arrays, int64_t batches, ProductSize size,
                        int layout) {
  const auto [m, n, k] = size;
  const auto matrices = [&](int64_t rows, int64_t columns, bool transposed) {
    const float* data = arrays.Noise(batches * rows * columns);
    return transposed ? Operand::RowMajor(data, rows).Transposed()
                      : Operand::RowMajor(data, columns);
  };
  return {BatchMatMulArgs{batches,
                          {.m = m,
                           .n = n,
                           .k = k,
                           .a = matrices(m, k, layout % 2),
                           .b = matrices(k, n, layout / 2),
                           .out = arrays.Noise(batches * m * n)}}};
}

void AddBatchCases(Cases& cases) {
  struct Batch {
    int64_t count;
    ProductSize size;
  };
  const Batch batches[] = {
      {0, {3, 4, 5}}, {4, {0, 4, 5}},    {4, {3, 0, 5}},    {4, {3, 4, 0}},
      {1, {7, 9, 5}}, {2, {13, 131, 6}}, {29, {17, 17, 8}}, {3, {200, 3, 260}}};
  for (const Batch& batch : batches) {
    for (int layout = 0; layout < 4; ++layout) {
      cases.push_back(
          {absl::StrCat(batch.count, " of ", batch.size.m, " x ", batch.size.n,
                        " x ", batch.size.k, ", layout ", layout),
           [=](Arrays& arrays) {
             return BatchOfProducts(arrays, batch.count, batch.size, layout);
           }});
    }
  }
}

struct GradientSize {
  int64_t m, n, terms_per_row;
  LaneLayout layout;
};

// Each subtree of the held lanes, and then the last lane with a carry.
Kernels GradientsOfSubtrees(Arrays& arrays, const GradientSize& size,
                            bool with_bias) {
  const int64_t terms = size.layout.rows() * size.terms_per_row;
  const int64_t outputs = (size.m + 1) * size.n;
  WeightGradientArgs args = {.m = size.m,
                             .n = size.n,
                             .a = NoiseMatrix(arrays, size.m, terms, true),
                             .b = arrays.Noise(terms * size.n),
                             .terms_per_row = size.terms_per_row,
                             .with_bias = with_bias};
  Kernels kernels;
  for (const LaneRange subtree : Subtrees(size.layout.held)) {
    args.lanes = {size.layout, subtree};
    args.out = arrays.Noise(outputs);
    kernels.emplace_back(args);
  }
  args.lanes = {size.layout, {size.layout.held.end() - 1, 1}, /*carry=*/true};
  args.out = arrays.Sums(outputs);
  kernels.emplace_back(args);
  return kernels;
}

Kernels GradientOfWindows(Arrays& arrays, int channels, int dilation) {
  WeightGradientArgs args = {
      .m = 6 * channels,
      .n = 21,
      .a = Windows(arrays, 75, channels, dilation).Transposed(),
      .b = arrays.Noise(75 * 15 * 21),
      .terms_per_row = 15,
      .lanes = {{4, {0, 4}, 2, 75}, {0, 4}},
      .out = arrays.Noise((6 * channels + 1) * 21)};
  Kernels kernels = {args};
  args.lanes = {args.lanes.layout, {2, 1}, /*carry=*/true};
  kernels.emplace_back(args);
  return kernels;
}

void AddGradientCases(Cases& cases) {
  const GradientSize sizes[] = {{1, 1, 1, {1, {0, 1}, 0, 1}},
                                {5, 7, 1, {8, {0, 8}, 6, 5}},
                                {6, 33, 1, {8, {1, 6}, 3, 37}},
                                {11, 32, 1, {16, {0, 16}, 0, 1024}},
                                {9, 17, 101, {4, {0, 4}, 3, 13}},
                                {401, 10, 1, {2, {0, 2}, 1, 301}},
                                {130, 131, 1, {8, {0, 8}, 0, 43}},
                                {3, 5, 2, {8, {2, 2}, 5, 2}},
                                {2, 3, 1, {1024, {0, 1024}, 1000, 700}},
                                {4, 9, 256, {4, {0, 4}, 2, 3}},
                                {128, 68, 1, {32, {3, 29}, 9, 75}},
                                {16, 8, 777, {2, {0, 2}, 1, 5}},
                                {8, 4, 3, {4, {0, 4}, 0, 0}},
                                {200, 3, 135, {1, {0, 1}, 0, 2}},
                                {37, 1, 1, {8, {0, 8}, 3, 900}},
                                {23, 64, 50, {4, {0, 4}, 1, 19}},
                                {0, 36, 3, {8, {0, 8}, 1, 50}},
                                {7, 0, 1, {2, {0, 2}, 0, 9}}};
  for (const GradientSize& size : sizes) {
    for (const bool with_bias : {true, false}) {
      cases.push_back(
          {absl::StrCat(size.m, " x ", size.n, with_bias ? " and a bias" : ""),
           [=](Arrays& arrays) {
             return GradientsOfSubtrees(arrays, size, with_bias);
           }});
    }
  }
  for (const int channels : {1, 4, 5}) {
    for (const int dilation : {1, 2}) {
      cases.push_back({absl::StrCat("windows of ", channels,
                                    " channels, dilation ", dilation),
                       [=](Arrays& arrays) {
                         return GradientOfWindows(arrays, channels, dilation);
                       }});
    }
  }
}

}  // namespace

void AddMatMulCases(Cases& cases) {
  AddProductCases(cases);
  AddBatchCases(cases);
  AddGradientCases(cases);
}

}  // namespace lockstep::self_test
