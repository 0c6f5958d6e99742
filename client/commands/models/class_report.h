// The part of `evaluate`'s report that is about classes: precision, recall and
// F1 for each, and the confusion matrix.
#pragma once

#include "client/display/output.h"
#include "common/predict/predictor.h"

namespace lockstep::client {

// Both do nothing for a regression.
void PrintClasses(const v1::Encoding& encoding, const Evaluation& evaluation);
void AddClassesJson(const v1::Encoding& encoding, const Evaluation& evaluation,
                    Json& object);

}  // namespace lockstep::client
