#include "common/data/statistics/missing_codes.h"

#include <algorithm>

#include "common/base/messages.h"
#include "common/data/cells/cell.h"

namespace lockstep {
namespace {

constexpr float kMissingCodes[] = {
    -99,    -200,    -999,    -9'999,   -99'999,   -999'999,  -9'999'999,
    -99.9F, -99.99F, -999.9F, -999.25F, -999.99F,  -9'999.9F, -32'768,
    999,    9'999,   99'999,  999'999,  9'999'999, 999.9F,    9'999.9F};

}  // namespace

bool IsMissingCode(float number) {
  return std::ranges::count(kMissingCodes, number) > 0;
}

bool IsListedNumber(float number, absl::Span<const std::string> not_missing) {
  return std::ranges::any_of(not_missing, [&](const std::string& text) {
    return static_cast<float>(ParsePlainNumber(Trim(text))) == number;
  });
}

absl::Status MissingCodeError(std::string_view cell_name, float code,
                              std::string_view why) {
  return BadInput(
      "%s: %.7g looks like a code for a missing value: %s; list it under "
      "data.csv.missing, or under data.csv.not_missing if it is a real value",
      cell_name, code, why);
}

v1::MissingCodeSums::Code& MissingCodes::Entry(
    float code, absl::FunctionRef<std::string()> cell_name) {
  for (v1::MissingCodeSums::Code& known : codes_) {
    if (known.value() == code) return known;
  }
  v1::MissingCodeSums::Code& added = *codes_.Add();
  added.set_value(code);
  added.set_first_place(cell_name());
  return added;
}

void MissingCodes::AddOutside(float number,
                              absl::FunctionRef<std::string()> cell_name) {
  if (IsMissingCode(number)) {
    v1::MissingCodeSums::Code& code = Entry(number, cell_name);
    code.set_rows(code.rows() + 1);
  } else {
    least_ = std::min(least_, number);
    greatest_ = std::max(greatest_, number);
  }
}

v1::MissingCodeSums MissingCodes::Sums() const {
  v1::MissingCodeSums sums;
  sums.set_least(least_);
  sums.set_greatest(greatest_);
  *sums.mutable_codes() = codes_;
  return sums;
}

void MissingCodes::Merge(const v1::MissingCodeSums& sums) {
  least_ = std::min(least_, sums.least());
  greatest_ = std::max(greatest_, sums.greatest());
  for (const v1::MissingCodeSums::Code& later : sums.codes()) {
    v1::MissingCodeSums::Code& code =
        Entry(later.value(), [&] { return later.first_place(); });
    code.set_rows(code.rows() + later.rows());
  }
}

absl::Status MissingCodes::Check(const v1::CsvOptions& csv) const {
  const double spread = double{greatest_} - least_;
  for (const v1::MissingCodeSums::Code& code : codes_) {
    // 999 is also a fair price, and 99999 the top of a scale. Below 0, a code
    // stands out too by recurring where nothing else is negative.
    const bool far = code.value() > 0 ? code.value() - greatest_ > 3 * spread
                                      : least_ - code.value() > spread ||
                                            (least_ >= 0 && code.rows() >= 3);
    if (spread <= 0 || !far ||
        IsListedNumber(code.value(), std::vector(csv.not_missing().begin(),
                                                 csv.not_missing().end())))
      continue;
    return MissingCodeError(
        code.first_place(), code.value(),
        absl::StrFormat("it is in %s, and the others run from %g to %g",
                        Counted(code.rows(), "row"), least_, greatest_));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
