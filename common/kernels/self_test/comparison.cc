#include "common/kernels/self_test/comparison.h"

#include <cxxabi.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <typeinfo>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace lockstep::self_test {
namespace {

std::optional<std::string> FirstDifference(const Arrays& trusted,
                                           const Arrays& tested) {
  const auto expected = trusted.Results();
  const auto actual = tested.Results();
  for (size_t array = 0; array < expected.size(); ++array) {
    const size_t size = expected[array].size();
    const void* const bytes = expected[array].data();
    if (std::memcmp(bytes, actual[array].data(), size * sizeof(float)) == 0)
      continue;
    for (size_t i = 0; i < size; ++i) {
      const float right = expected[array][i];
      const float found = actual[array][i];
      if (std::bit_cast<uint32_t>(found) == std::bit_cast<uint32_t>(right) ||
          (std::isnan(found) && std::isnan(right))) {
        continue;
      }
      return absl::StrFormat("%.9g instead of %.9g in element %d of array %d",
                             found, right, i, array);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string KernelName(const Kernel& kernel) {
  const char* const mangled =
      std::visit([](const auto& args) { return typeid(args).name(); }, kernel);
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  return std::string(absl::StripSuffix(
      absl::StripPrefix(name ? name.get() : mangled, "lockstep::"), "Args"));
}

absl::Status Comparison::Run(const Case& one_case) {
  const auto prepare = [&](Side& side) {
    side.arrays.Clear();
    Kernels kernels = one_case.make(side.arrays);
    side.arrays.Upload();
    return kernels;
  };
  // The arrays' memory may have failed to come.
  ABSL_RETURN_IF_ERROR(trusted_.device.Wait());
  ABSL_RETURN_IF_ERROR(tested_.device.Wait());
  const Kernels trusted = prepare(trusted_);
  const Kernels tested = prepare(tested_);
  for (size_t i = 0; i < tested.size(); ++i) {
    const auto place = [&] {
      return absl::StrFormat("the kernel %s (call %d of the case \"%s\")",
                             KernelName(tested[i]), i + 1, one_case.name);
    };
    tested_.device.Launch(tested[i]);
    trusted_.device.Launch(trusted[i]);
    ABSL_RETURN_IF_ERROR(trusted_.arrays.Download());
    if (const absl::Status ran = tested_.arrays.Download(); !ran.ok())
      return {ran.code(), absl::StrFormat("%s in %s", ran.message(), place())};
    if (const auto difference =
            FirstDifference(trusted_.arrays, tested_.arrays)) {
      return absl::DataLossError(
          absl::StrFormat("%s gave %s", place(), *difference));
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep::self_test
