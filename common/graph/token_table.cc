#include "common/graph/token_table.h"

#include "common/base/id_floats.h"
#include "common/base/random.h"

namespace lockstep::graph {

TokenTable::TokenTable(Device& device, int64_t max_rows, int64_t length)
    : device_(device),
      lengths_(device, max_rows, Device::Memory::kStaging),
      row_keys_(device, max_rows, Device::Memory::kStaging),
      starts_(device, max_rows + 1),
      keys_(device, max_rows * length),
      tokens_{.length = length, .starts = starts_.on_device()} {}

void TokenTable::Count(int64_t rows, const float* lengths,
                       const uint64_t* row_keys) {
  tokens_.rows = tokens_.count = 0;
  if (rows > 0) {
    device_.Download(lengths, lengths_.data(), rows * sizeof(float));
    if (row_keys != nullptr)
      device_.Download(row_keys, row_keys_.data(), rows * sizeof(uint64_t));
  }
  // After this, no kernel reads the last table any more.
  if (!device_.Wait().ok()) return;
  for (int64_t row = 0; row < rows; ++row) {
    const Random draws(row_keys_.data()[row], Random::kDropout);
    const int64_t size = EntryOf(lengths_.data()[row], tokens_.length + 1);
    for (int64_t i = 0; i < size; ++i)
      keys_.host()[tokens_.count++] = draws.Bits(i);
    starts_.host()[row + 1] = FloatOfId(tokens_.count);
  }
  tokens_.rows = rows;
  starts_.Upload(rows + 1);
  if (tokens_.count > 0) keys_.Upload(tokens_.count);
}

}  // namespace lockstep::graph
