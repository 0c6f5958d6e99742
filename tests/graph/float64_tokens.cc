#include "tests/graph/float64_tokens.h"

#include <cmath>

#include "common/base/random.h"
#include "common/graph/ops.h"
#include "common/kernels/portable/tokens.h"

namespace lockstep::graph::test {
namespace {

// For the tokens of one row, the first of which has the random `key`.
Table SelfAttentionOf(const Node& node, const Table& qkv, uint64_t key) {
  const std::vector<int64_t>& integers = node.attributes.integers;
  const int64_t count = qkv.rows();
  const int64_t width = qkv.cols() / 3;
  const int64_t size = width / integers[0];
  Table y(count, width);
  for (int64_t head = 0; head < integers[0]; ++head) {
    const auto part = [&](int64_t which) -> Table {
      return qkv.middleCols(which * width + head * size, size);
    };
    const Table scores = part(0).lazyProduct(part(1).transpose());
    Table shares = (scores * node.attributes.number).array().exp();
    for (auto row : shares.rowwise()) row /= row.sum();
    for (int64_t i = 0; integers.size() > 1 && i < shares.size(); ++i) {
      const double rate = static_cast<double>(integers[2]) * 0x1p-32;
      const double draw =
          scalar::DropoutBits(key, integers[1], head * shares.size() + i) *
          0x1p-32;
      shares(i % count, i / count) *= draw < rate ? 0 : 1 / (1 - rate);
    }
    y.middleCols(head * size, size) = shares.lazyProduct(part(2));
  }
  return y;
}

}  // namespace

PackedRows::PackedRows(const Packing& packing, const Table& lengths,
                       const BatchRows& batch) {
  for (int64_t row = 0; row < lengths.rows(); ++row) {
    const int64_t count = std::lround(lengths(row));
    for (int64_t i = 0; count <= packing.length && i < count; ++i) {
      tokens.lanes.push_back(batch.lanes[row]);
      tokens.keys.push_back(Random(batch.keys[row], Random::kDropout).Bits(i));
    }
    starts.push_back(std::ssize(tokens.lanes));
  }
}

std::optional<Table> PackedRows::Apply(const Node& node, const Table& x) const {
  const bool unpacks = node.op == &kUnpackTokens;
  if (!unpacks && node.op != &kPackTokens && node.op != &kSelfAttention &&
      node.op != &kDroppingSelfAttention)
    return std::nullopt;
  const int64_t rows = std::ssize(starts) - 1;
  Table y =
      Table::Zero(unpacks ? rows : starts.back(), node.outputs[0].count());
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = starts[row];
    const int64_t count = starts[row + 1] - first;
    if (count == 0) continue;
    if (unpacks) {
      std::copy_n(&x(first, 0), count * x.cols(), &y(row, 0));
    } else if (node.op == &kPackTokens) {
      std::copy_n(&x(row, 0), count * y.cols(), &y(first, 0));
    } else {
      y.middleRows(first, count) =
          SelfAttentionOf(node, x.middleRows(first, count), tokens.keys[first]);
    }
  }
  return y;
}

}  // namespace lockstep::graph::test
