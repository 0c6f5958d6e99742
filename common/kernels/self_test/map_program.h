// Writes a Map kernel by hand, one instruction after another.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "common/kernels/portable/elementwise.h"
#include "glog/logging.h"

namespace lockstep::self_test {

// Each function returns the operand by which instructions name its value.
class MapProgram {
 public:
  explicit MapProgram(int64_t count) : args_{.count = count} {}

  uint8_t Read(const float* data, const StridedIndex& index = {}) {
    return Add({data, index});
  }
  uint8_t Constant(float value) { return Add({.constant = value}); }

  uint8_t Apply(Function function, std::initializer_list<uint8_t> operands,
                float* out = nullptr, float parameter = 0) {
    CHECK_LT(args_.instruction_count, MapArgs::kMaxInstructions);
    MapArgs::Instruction& next = args_.instructions[args_.instruction_count];
    next = {.function = function, .parameter = parameter, .out = out};
    for (size_t i = 0; i < std::size(next.operands); ++i)
      next.operands[i] = operands.begin()[i < operands.size() ? i : 0];
    return MapArgs::kMaxInputs + args_.instruction_count++;
  }

  const MapArgs& args() const { return args_; }

 private:
  uint8_t Add(const MapArgs::Input& input) {
    CHECK_LT(args_.input_count, MapArgs::kMaxInputs);
    args_.inputs[args_.input_count] = input;
    return args_.input_count++;
  }

  MapArgs args_;
};

}  // namespace lockstep::self_test
