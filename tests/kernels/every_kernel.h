// Lets a test go through the kernels without listing them.
#pragma once

#include <utility>
#include <variant>
#include <vector>

#include "common/kernels/kernel.h"

namespace lockstep {

// One of each, with default arguments.
inline std::vector<Kernel> EveryKernel() {
  return []<size_t... kIndex>(std::index_sequence<kIndex...> /*unused*/) {
    return std::vector<Kernel>{Kernel(std::in_place_index<kIndex>)...};
  }(std::make_index_sequence<std::variant_size_v<Kernel>>());
}

}  // namespace lockstep
