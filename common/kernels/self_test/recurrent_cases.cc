// The cases of the LSTM and the GRU.
#include "absl/strings/str_cat.h"
#include "common/kernels/self_test/cases.h"

namespace lockstep::self_test {

Kernels LstmPasses(Arrays& arrays, LstmTape tape) {
  const int64_t cells = tape.rows * tape.steps;
  const int64_t outputs = (tape.sequences ? cells : tape.rows) * tape.units;
  tape.weights =
      arrays.Noise((tape.inputs + tape.units + 1) * 4 * tape.units, 0.4F);
  tape.joined = arrays.Noise(cells * (tape.inputs + tape.units));
  tape.gates = arrays.Noise(cells * 4 * tape.units);
  tape.cells = arrays.Noise(cells * tape.units);
  return {LstmForwardArgs{tape, arrays.Noise(cells * tape.inputs),
                          arrays.Noise(outputs)},
          LstmBackwardArgs{tape, arrays.Noise(outputs),
                           arrays.Scratch(tape.rows * 2 * tape.units)}};
}

Kernels GruPasses(Arrays& arrays, GruTape tape) {
  const int64_t cells = tape.rows * tape.steps;
  const int64_t outputs = (tape.sequences ? cells : tape.rows) * tape.units;
  tape.recurrent_kernel = arrays.Noise(tape.units * 3 * tape.units, 0.4F);
  tape.recurrent_bias = arrays.Noise(3 * tape.units);
  tape.gates = arrays.Noise(cells * 3 * tape.units, 3);
  tape.recurrent = arrays.Noise(cells * 3 * tape.units);
  tape.previous = arrays.Noise(cells * tape.units);
  return {GruForwardArgs{tape, arrays.Noise(outputs)},
          GruBackwardArgs{tape, arrays.Noise(outputs),
                          arrays.Scratch(tape.rows * 2 * tape.units)}};
}

namespace {

// The gates' sums underflow to zeros of both signs, and the bias is -0.
Kernels LstmOfTinyNumbers(Arrays& arrays) {
  LstmTape tape = {.rows = 9, .steps = 1, .inputs = 3, .units = 5};
  Kernels passes = LstmPasses(arrays, tape);
  auto forward = std::get<LstmForwardArgs>(passes.front());
  forward.x = arrays.Noise(9 * 3, 1e-30F);
  forward.tape.weights = arrays.New(9 * 20, [](Random /*random*/, int64_t i) {
    return i < 8 * 20 ? -1e-30F : -0.0F;
  });
  return {forward};
}

// Every row skips the steps whose bit is set in `by_all`, and each skips a
// third of the others.
template <typename Tape>
Tape WithMask(Arrays& arrays, Tape tape, int by_all) {
  tape.mask = arrays.New(tape.rows * tape.steps, [&](Random random, int64_t i) {
    if ((by_all >> (i % tape.steps)) % 2 == 1) return -0.0F;
    return static_cast<float>(random.Below(i, 3));
  });
  return tape;
}

void AddMaskedCases(Cases& cases) {
  const LstmTape sizes[] = {
      {1, 5, 1, 1, false}, {7, 5, 3, 9, true}, {37, 6, 5, 32, false}};
  for (const LstmTape& lstm : sizes) {
    const GruTape gru = {lstm.rows, lstm.steps, lstm.units, lstm.sequences};
    for (const int by_all : {0, 0b110101, 0b111111}) {
      const std::string name =
          absl::StrCat(lstm.rows, " rows with the mask ", by_all);
      cases.push_back({name, [=](Arrays& arrays) {
                         return LstmPasses(arrays,
                                           WithMask(arrays, lstm, by_all));
                       }});
      cases.push_back({name, [=](Arrays& arrays) {
                         return GruPasses(arrays,
                                          WithMask(arrays, gru, by_all));
                       }});
    }
  }
}

}  // namespace

void AddRecurrentCases(Cases& cases) {
  const LstmTape lstms[] = {
      {0, 2, 2, 2, true},    {1, 1, 1, 1, false},   {7, 5, 3, 9, true},
      {13, 4, 7, 64, false}, {3, 3, 190, 70, true}, {200, 2, 2, 17, false},
      {37, 3, 5, 32, true},  {3, 3, 5, 130, false}, {2, 2, 4, 132, true}};
  for (const LstmTape& tape : lstms) {
    cases.push_back({absl::StrCat(tape.rows, " rows, ", tape.units, " units"),
                     [=](Arrays& arrays) { return LstmPasses(arrays, tape); }});
  }
  cases.push_back({"tiny numbers", LstmOfTinyNumbers});

  const GruTape grus[] = {{0, 2, 2, true},     {1, 1, 1, false},
                          {7, 5, 9, true},     {13, 4, 64, false},
                          {200, 2, 17, false}, {37, 3, 32, true},
                          {3, 3, 130, false}};
  for (const GruTape& tape : grus) {
    cases.push_back({absl::StrCat(tape.rows, " rows, ", tape.units, " units"),
                     [=](Arrays& arrays) { return GruPasses(arrays, tape); }});
  }
  AddMaskedCases(cases);
}

}  // namespace lockstep::self_test
