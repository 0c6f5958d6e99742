// Unique ids. Unlike the draws of common/base/random.h, they differ on every
// call.
#pragma once

#include <random>
#include <string>

#include "absl/strings/str_format.h"

namespace lockstep {

// 128 bits that nobody can guess, as hex digits.
inline std::string RandomId() {
  std::random_device random;
  return absl::StrFormat("%08x%08x%08x%08x", random(), random(), random(),
                         random());
}

}  // namespace lockstep
