#include "tests/kernels/same_bits.h"

#include <bit>

#include "tests/status_assertions.h"

namespace lockstep {

std::vector<std::vector<float>> Arrays::Read() {
  for (Mirror<float>& array : arrays_) array.Download(array.size());
  EXPECT_EQ(device_.Wait(), absl::OkStatus());
  std::vector<std::vector<float>> values;
  values.reserve(arrays_.size());
  for (Mirror<float>& array : arrays_)
    values.emplace_back(array.host().begin(), array.host().end());
  return values;
}

void ExpectSameBitsOn(Device& trusted, Device& tested, const std::string& what,
                      Kernels kernels) {
  const auto run = [&](Device& on) {
    Arrays arrays(on);
    kernels(on, arrays);
    return arrays.Read();
  };
  const auto expected = run(trusted);
  const auto actual = run(tested);
  for (size_t array = 0; array < expected.size(); ++array) {
    for (size_t i = 0; i < expected[array].size(); ++i) {
      if (std::bit_cast<uint32_t>(actual[array][i]) ==
          std::bit_cast<uint32_t>(expected[array][i]))
        continue;
      FAIL() << what << ": array " << array << ", element " << i << " is "
             << actual[array][i] << ", not " << expected[array][i];
    }
  }
}

Operand Matrix(Arrays& arrays, int64_t rows, int64_t columns, bool transposed) {
  const float* data = arrays.Noise(rows * columns);
  return transposed ? Operand::RowMajor(data, rows).Transposed()
                    : Operand::RowMajor(data, columns);
}

Operand Windows(Arrays& arrays, int64_t images, int channels) {
  const int64_t line = 6 * channels;
  return {
      arrays.Noise(images * 7 * line),
      {7 * line, 3, 2 * line, 5, channels},
      {.outer_stride = line, .inner_size = 2 * channels, .inner_stride = 1}};
}

void RunLstm(Device& on, Arrays& arrays, const LstmTape& shape) {
  LstmTape tape = shape;
  const int64_t cells = tape.rows * tape.steps;
  const int64_t outputs = (tape.sequences ? cells : tape.rows) * tape.units;
  tape.weights =
      arrays.Noise((tape.inputs + tape.units + 1) * 4 * tape.units, 0.4F);
  tape.joined = arrays.Noise(cells * (tape.inputs + tape.units));
  tape.gates = arrays.Noise(cells * 4 * tape.units);
  tape.cells = arrays.Noise(cells * tape.units);
  on.LstmForward(
      {tape, arrays.Noise(cells * tape.inputs), arrays.Noise(outputs)});
  const Buffer<float> carry(on, tape.rows * 2 * tape.units);
  on.LstmBackward({tape, arrays.Noise(outputs), carry.data()});
  ASSERT_OK(on.Wait());
}

}  // namespace lockstep
