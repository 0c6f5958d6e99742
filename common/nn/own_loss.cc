#include "common/nn/own_loss.h"

#include "common/graph/ops.h"

namespace lockstep {

using graph::Value;

void OwnLoss::Weigh(Value weight) {
  for (Term& term : terms) {
    if (!term.penalty) term.sum = term.sum * weight;
  }
}

std::vector<Value> OwnLoss::RowValues() const {
  std::vector<Value> values;
  for (const Term& term : terms) {
    values.push_back(term.sum);
    if (term.count) values.push_back(term.count);
  }
  return values;
}

std::vector<graph::Objective> OwnLoss::Objectives(Value per_row) const {
  std::vector<graph::Objective> objectives;
  for (const Term& term : terms) {
    Value sum = term.sum;
    if (term.counted) {
      Value count = SumOverBatch(term.count);
      if (term.plus > 0) count = count + term.plus;
      if (term.least > 0) count = Max(count, term.least);
      // So a mean over a batch in which nothing counts is 0.
      sum = sum / Select(count, count, 1);
    }
    objectives.push_back({sum, term.mean ? per_row : Constant(sum.graph(), 1)});
  }
  return objectives;
}

}  // namespace lockstep
