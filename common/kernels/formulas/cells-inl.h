// One unit of an LSTM and of a GRU, for one step, with their gradients.
// all-inl.h says how this file is included.

struct LstmGates {
  Real input;
  Real forget;
  Real candidate;
  Real output;
};

// Activates `gates`, advances `cell` and returns h.
LOCKSTEP_FORMULA Real LstmCell(LstmGates& gates, Real& cell) {
  gates = {Sigmoid(gates.input), Sigmoid(gates.forget), Tanh(gates.candidate),
           Sigmoid(gates.output)};
  cell = Fma(gates.forget, cell, gates.input * gates.candidate);
  return gates.output * Tanh(cell);
}

// Replaces the activated `gates` by the gradients of their inputs, and `dc` by
// the gradient of the previous cell.
LOCKSTEP_FORMULA void LstmCellBackward(LstmGates& gates, Real previous_cell,
                                       Real cell, Real dh, Real& dc) {
  const Activation sigmoid = {Activation::kSigmoid};
  const Activation tanh = {Activation::kTanh};
  const Real squashed = Tanh(cell);
  const Real total =
      dc + ActivationDerivative(tanh, squashed, dh * gates.output);
  dc = FlushTiny(total * gates.forget);
  gates = {
      FlushTiny(
          ActivationDerivative(sigmoid, gates.input, total * gates.candidate)),
      FlushTiny(
          ActivationDerivative(sigmoid, gates.forget, total * previous_cell)),
      FlushTiny(
          ActivationDerivative(tanh, gates.candidate, total * gates.input)),
      FlushTiny(ActivationDerivative(sigmoid, gates.output, dh * squashed))};
}

struct GruGates {
  Real update;
  Real reset;
  Real candidate;
};

// Takes the input's part of each gate in `gates`, activates them, and returns
// h.
LOCKSTEP_FORMULA Real GruCell(GruGates& gates, const GruGates& recurrent,
                              Real previous) {
  gates.update = Sigmoid(gates.update + recurrent.update);
  gates.reset = Sigmoid(gates.reset + recurrent.reset);
  gates.candidate =
      Tanh(Fma(gates.reset, recurrent.candidate, gates.candidate));
  return Fma(gates.update, previous - gates.candidate, gates.candidate);
}

// Replaces the activated `gates` and `recurrent` by the gradients of the two
// parts, and returns the share of dh that goes straight to the previous h.
LOCKSTEP_FORMULA Real GruCellBackward(GruGates& gates, GruGates& recurrent,
                                      Real previous, Real dh) {
  const Activation sigmoid = {Activation::kSigmoid};
  const Real kept = dh * gates.update;
  const Real candidate = FlushTiny(
      ActivationDerivative({Activation::kTanh}, gates.candidate, dh - kept));
  const Real update = FlushTiny(ActivationDerivative(
      sigmoid, gates.update, dh * (previous - gates.candidate)));
  const Real reset = FlushTiny(ActivationDerivative(
      sigmoid, gates.reset, candidate * recurrent.candidate));
  recurrent = {update, reset, FlushTiny(candidate * gates.reset)};
  gates = {update, reset, candidate};
  return FlushTiny(kept);
}
