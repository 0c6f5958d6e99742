// Each kernel, on each device, against the scalar reference, bit for bit.
#include "absl/strings/str_cat.h"
#include "common/base/random.h"
#include "common/kernels/buffer.h"
#include "tests/kernels/reference_device.h"
#include "tests/kernels/same_bits.h"
#include "tests/kernels/test_devices.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

class KernelsTest : public DeviceTest {
 protected:
  void ExpectSameBits(const std::string& what, Kernels kernels) {
    ExpectSameBitsOn(*NewReferenceDevice(), device(), what, kernels);
  }
};

TEST_P(KernelsTest, MatMul) {
  const int64_t sizes[][3] = {{0, 5, 3},      {1, 1, 1},     {5, 7, 3},
                              {6, 16, 9},     {13, 17, 257}, {7, 129, 31},
                              {199, 3, 300},  {3, 263, 256}, {67, 65, 66},
                              {401, 33, 2},   {2, 49, 1031}, {130, 132, 36},
                              {12, 20, 1540}, {5, 0, 3}};
  int turn = 0;
  for (const auto& size : sizes) {
    for (int layout = 0; layout < 4; ++layout, ++turn) {
      const int64_t m = size[0];
      const int64_t n = size[1];
      const int64_t k = size[2];
      ExpectSameBits(
          absl::StrCat(m, " x ", n, " x ", k, ", layout ", layout),
          [&](Device& on, Arrays& arrays) {
            MatMulArgs args = {m, n, k, Matrix(arrays, m, k, layout % 2),
                               Matrix(arrays, k, n, layout / 2)};
            if (turn % 3 > 0) {
              args.bias = arrays.Noise(n);
              args.activation = kActivations[turn % 5];
            } else {
              args.activation_gradient =
                  arrays.ActivationGradientOf(kActivations[turn % 5], m * n);
            }
            args.out = arrays.Noise(m * n);
            on.MatMul(args);
          });
    }
  }
}

TEST_P(KernelsTest, MatMulOfWindowsAndAMirroredKernel) {
  for (const int channels : {1, 3, 8, 47}) {
    ExpectSameBits(
        absl::StrCat(channels, " channels"), [&](Device& on, Arrays& arrays) {
          const int64_t tap = 19 * channels;
          const Operand mirrored = {
              arrays.Noise(6 * tap) + 5 * tap,
              {.outer_stride = -tap, .inner_size = channels, .inner_stride = 1},
              {.outer_stride = channels}};
          on.MatMul({.m = 14 * 15,
                     .n = 19,
                     .k = 6 * channels,
                     .a = Windows(arrays, 14, channels),
                     .b = mirrored,
                     .out = arrays.Noise(14 * 15 * 19)});
        });
  }
}

TEST_P(KernelsTest, MatMulOfArraysAtOddAddresses) {
  for (int odd = 0; odd < 5; ++odd) {
    ExpectSameBits(absl::StrCat("array ", odd), [&](Device& on,
                                                    Arrays& arrays) {
      int count = 0;
      const auto array = [&] {
        return arrays.Noise(24 * 24) + (count++ == odd ? 1 : 0);
      };
      const Operand a = Operand::RowMajor(array(), 24);
      const Operand b = Operand::RowMajor(array(), 24);
      const float* bias = array();
      const ActivationGradient activation_gradient = {kActivations[2], array()};
      on.MatMul({24, 24, 24, a, b, bias, {}, {}, array()});
      on.MatMul({24,
                 24,
                 24,
                 a,
                 b.Transposed(),
                 nullptr,
                 {},
                 activation_gradient,
                 array()});
    });
  }
}

// Sums that are denormal, or that underflow to a zero whose sign a bias of -0
// keeps. Padding a chain with zeros would lose that sign.
TEST_P(KernelsTest, MatMulOfTinyNumbers) {
  for (const float scale : {1e-20F, 1e-30F}) {
    ExpectSameBits(absl::StrCat("scale ", scale), [&](Device& on,
                                                      Arrays& arrays) {
      const Operand a = Operand::RowMajor(arrays.Noise(9 * 37, scale), 37);
      const float* b = arrays.Noise(37 * 12, scale);
      const float* bias = arrays.New(
          12, [](Random /*random*/, int64_t /*i*/) { return -0.0F; });
      for (const float* added : {bias, static_cast<const float*>(nullptr)}) {
        on.MatMul({9,
                   12,
                   37,
                   a,
                   Operand::RowMajor(b, 12),
                   added,
                   {},
                   {},
                   arrays.Noise(9 * 12)});
      }
      on.WeightGradient({9,
                         12,
                         a,
                         b,
                         1,
                         {4, {0, 4}, 1, 37},
                         {0, 4},
                         true,
                         arrays.Noise(10 * 12)});
    });
  }
}

TEST_P(KernelsTest, WeightGradient) {
  struct Case {
    int64_t m, n, terms_per_row;
    LaneLayout layout;
  };
  const Case cases[] = {{1, 1, 1, {1, {0, 1}, 0, 1}},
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
                        {8, 4, 3, {4, {0, 4}, 0, 0}}};
  for (const Case& c : cases) {
    for (const LaneRange subtree : Subtrees(c.layout.held)) {
      for (const bool with_bias : {true, false}) {
        ExpectSameBits(
            absl::StrCat(c.m, " x ", c.n, " from lane ", subtree.first),
            [&](Device& on, Arrays& arrays) {
              const int64_t terms = c.layout.rows() * c.terms_per_row;
              on.WeightGradient({c.m, c.n, Matrix(arrays, c.m, terms, true),
                                 arrays.Noise(terms * c.n), c.terms_per_row,
                                 c.layout, subtree, with_bias,
                                 arrays.Noise((c.m + 1) * c.n)});
            });
      }
    }
  }
}

TEST_P(KernelsTest, WeightGradientOfWindows) {
  for (const int channels : {1, 4, 5}) {
    ExpectSameBits(
        absl::StrCat(channels, " channels"), [&](Device& on, Arrays& arrays) {
          on.WeightGradient({6 * channels,
                             21,
                             Windows(arrays, 75, channels).Transposed(),
                             arrays.Noise(75 * 15 * 21),
                             15,
                             {4, {0, 4}, 2, 75},
                             {0, 4},
                             true,
                             arrays.Noise((6 * channels + 1) * 21)});
        });
  }
}

TEST_P(KernelsTest, Pad) {
  for (const Extent spacing : {Extent{1, 1}, Extent{2, 3}, Extent{3, 1}}) {
    ExpectSameBits(absl::StrCat("spacing ", spacing.height),
                   [&](Device& on, Arrays& arrays) {
                     on.Pad({41,
                             5,
                             {4, 3},
                             {13, 9},
                             {2, 1},
                             spacing,
                             arrays.Noise(41 * 12 * 5),
                             arrays.Noise(41 * 117 * 5)});
                     on.Pad({7,
                             8,
                             {4, 3},
                             {13, 9},
                             {2, 1},
                             spacing,
                             arrays.Noise(7 * 12 * 8),
                             arrays.Noise(7 * 117 * 8)});
                   });
  }
}

TEST_P(KernelsTest, Pooling) {
  const WindowGeometry geometries[] = {
      {{7, 6}, {3, 3}, {2, 2}, {2, 2}},
      {{5, 7}, {5, 4}, {3, 3}, {1, 2}, {1, 1}},
      {{7, 5}, {3, 2}, {1, 2}, {3, 3}},
      {{7, 4}, {3, 2}, {3, 3}, {3, 3}, {1, 1}}};
  int turn = 0;
  for (const WindowGeometry& g : geometries) {
    for (const Pooling::Kind kind : {Pooling::kMax, Pooling::kAverage}) {
      for (const int channels : {1, 19, 32}) {
        ExpectSameBits(
            absl::StrCat("case ", ++turn), [&](Device& on, Arrays& arrays) {
              const Pooling pooling = {kind, 23, channels, g};
              const int64_t in = 23 * g.input.area() * channels;
              const int64_t out = 23 * g.output.area() * channels;
              // Small integers make ties common.
              const float* x =
                  turn % 2 == 0 ? arrays.Noise(in) : arrays.Integers(in, 3);
              float* y = arrays.Noise(out);
              on.Pool(pooling, x, y);
              on.PoolBackward(
                  {pooling, x, y, arrays.Noise(out),
                   arrays.ActivationGradientOf(kActivations[turn % 5], in),
                   arrays.Noise(in)});
            });
      }
    }
  }
}

TEST_P(KernelsTest, MapAndDropout) {
  for (const Activation activation : kActivations) {
    for (const int64_t width : {0, 1, 15, 36, 1237}) {
      ExpectSameBits(
          absl::StrCat("kind ", activation.kind, ", width ", width),
          [&](Device& on, Arrays& arrays) {
            const int64_t size = 19 * width;
            for (const float scale : {1e-3F, 4.0F, 200.0F}) {
              on.Map(size, arrays.Noise(size, scale), activation, {},
                     arrays.Noise(size));
            }
            on.Map(size, arrays.Noise(size), {},
                   arrays.ActivationGradientOf(activation, size),
                   arrays.Noise(size));
            on.Dropout({19, width,
                        reinterpret_cast<const uint64_t*>(arrays.Noise(2 * 19)),
                        77, 0x50000000, 1.45F, arrays.Noise(size),
                        arrays.ActivationGradientOf(activation, size),
                        arrays.Noise(size)});
          });
    }
  }
}

TEST_P(KernelsTest, SoftmaxAndCrossEntropy) {
  for (const int64_t width : {1, 2, 10, 16, 77}) {
    ExpectSameBits(
        absl::StrCat("width ", width), [&](Device& on, Arrays& arrays) {
          const int64_t size = 131 * width;
          const float* x = arrays.Noise(size, width == 10 ? 90 : 3);
          float* y = arrays.Noise(size);
          const ActivationGradient activation_gradient =
              arrays.ActivationGradientOf(kActivations[width % 5], size);
          on.Softmax(131, width, x, y);
          on.SoftmaxBackward(131, width, y, arrays.Noise(size),
                             activation_gradient, arrays.Noise(size));
          for (float* gradients :
               {arrays.Noise(size), static_cast<float*>(nullptr)}) {
            on.ComputeLoss({{Loss::kCrossEntropy},
                            131,
                            width,
                            x,
                            arrays.Integers(131, width),
                            0.013F,
                            activation_gradient,
                            arrays.Noise(131),
                            gradients,
                            width % 2 == 0 ? arrays.Noise(131) : nullptr});
          }
        });
  }
}

TEST_P(KernelsTest, PointLosses) {
  for (const Loss::Kind kind : {Loss::kBinaryCrossEntropy, Loss::kSquaredError,
                                Loss::kAbsoluteError, Loss::kHuber}) {
    for (const int64_t rows : {1, 37, 6007}) {
      ExpectSameBits(
          absl::StrCat("kind ", kind, ", rows ", rows),
          [&](Device& on, Arrays& arrays) {
            on.ComputeLoss(
                {{kind, 1.7F},
                 rows,
                 1,
                 arrays.Noise(rows, 20),
                 arrays.Integers(rows, 2),
                 0.3F,
                 arrays.ActivationGradientOf(kActivations[kind], rows),
                 arrays.Noise(rows),
                 rows == 1 ? nullptr : arrays.Noise(rows),
                 rows == 37 ? arrays.Noise(rows) : nullptr});
          });
    }
  }
}

TEST_P(KernelsTest, Update) {
  for (const UpdateRule::Kind kind :
       {UpdateRule::kSgd, UpdateRule::kMomentum, UpdateRule::kNesterov,
        UpdateRule::kAdam, UpdateRule::kAdadelta, UpdateRule::kRmsprop}) {
    ExpectSameBits(absl::StrCat("kind ", kind),
                   [&](Device& on, Arrays& arrays) {
                     constexpr int64_t kCount = 6011;
                     float* weights = arrays.Noise(kCount);
                     float* slots = arrays.Integers(2 * kCount, 1);
                     for (const float scale : {1e-18F, 1.0F, 1e-3F}) {
                       on.Update({{kind, 0.01F, 0.9F, 0.1F, 0.001F, 1e-7F},
                                  kCount,
                                  arrays.Noise(kCount, scale),
                                  weights,
                                  slots});
                     }
                   });
  }
}

TEST_P(KernelsTest, Lstm) {
  const LstmTape shapes[] = {
      {0, 2, 2, 2, true},    {1, 1, 1, 1, false},   {7, 5, 3, 9, true},
      {13, 4, 7, 64, false}, {3, 3, 190, 70, true}, {200, 2, 2, 17, false},
      {37, 3, 5, 32, true},  {3, 3, 5, 130, false}, {2, 2, 4, 132, true}};
  for (const LstmTape& shape : shapes) {
    ExpectSameBits(
        absl::StrCat(shape.units, " units"),
        [&](Device& on, Arrays& arrays) { RunLstm(on, arrays, shape); });
  }
}

TEST_P(KernelsTest, ReportsRunningOutOfMemory) {
  const Buffer<float> too_large(device(), int64_t{1} << 46);
  EXPECT_THAT(device().Wait(),
              FailsWith(absl::StatusCode::kResourceExhausted, "batch_size"));
}

INSTANTIATE_TEST_SUITE_P(All, KernelsTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep
