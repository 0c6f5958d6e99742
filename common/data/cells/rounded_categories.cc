#include "common/data/cells/rounded_categories.h"

#include <cmath>

#include "absl/strings/numbers.h"

namespace lockstep {

RoundedCategories::RoundedCategories(const v1::Categories& categories) {
  for (int slot = 0; slot < categories.values_size(); ++slot) {
    double number = 0;
    if (absl::SimpleAtod(categories.values(slot), &number) &&
        std::abs(number) >= 0x1p24) {
      doubles_[number].push_back(slot);
      floats_[static_cast<float>(number)].push_back(slot);
    }
  }
}

std::optional<int> RoundedCategories::Other(double number, bool is_float32,
                                            std::optional<int> found) const {
  const auto& slots = is_float32 ? floats_ : doubles_;
  const auto same =
      slots.find(is_float32 ? static_cast<float>(number) : number);
  if (same == slots.end()) return std::nullopt;
  for (const int slot : same->second) {
    if (slot != found) return slot;
  }
  return std::nullopt;
}

}  // namespace lockstep
