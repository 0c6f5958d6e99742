#include "tests/graph/float64_functions.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace lockstep::graph::test {

bool Kinks::Less(double a, double b) {
  sides.push_back(static_cast<int8_t>((a > b) - (a < b)));
  too_close = too_close ||
              (a != b && std::abs(a - b) < 1e-5 * std::max(1.0, std::abs(a)));
  return a < b;
}

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }

ElementFunction ElementDefinition(std::string_view name) {
  using E = const Element&;
  static const auto& table = *new std::map<std::string_view, ElementFunction>{
      {"constant", [](E e) { return e.number; }},
      {"identity", [](E e) { return e.a; }},
      // Finite differences see through it, so they agree with a backward pass
      // only where the objective does not depend on its value.
      {"stop_gradient", [](E e) { return e.a; }},
      {"broadcast", [](E e) { return e.a; }},
      {"broadcast_to_rows", [](E e) { return e.a; }},
      {"add", [](E e) { return e.a + e.b; }},
      {"sub", [](E e) { return e.a - e.b; }},
      {"mul", [](E e) { return e.a * e.b; }},
      {"div", [](E e) { return e.a / e.b; }},
      {"fma", [](E e) { return e.a * e.b + e.c; }},
      {"max", [](E e) { return e.kinks.Less(e.a, e.b) ? e.b : e.a; }},
      {"min", [](E e) { return e.kinks.Less(e.a, e.b) ? e.a : e.b; }},
      {"less", [](E e) { return e.kinks.Less(e.a, e.b) ? 1.0 : 0.0; }},
      {"equal",
       [](E e) { return e.kinks.Less(e.a, e.b) || e.b < e.a ? 0.0 : 1.0; }},
      {"select", [](E e) { return e.a != 0 ? e.b : e.c; }},
      {"abs", [](E e) { return e.kinks.Less(e.a, 0) ? -e.a : e.a; }},
      {"sqrt", [](E e) { return std::sqrt(e.a); }},
      // What it flushes is far below any tolerance.
      {"flush_tiny", [](E e) { return e.a; }},
      {"exp", [](E e) { return std::exp(e.a); }},
      {"log", [](E e) { return std::log(e.a); }},
      {"erf", [](E e) { return std::erf(e.a); }},
      {"softplus", [](E e) { return std::log1p(std::exp(e.a)); }},
      {"pow", [](E e) { return std::pow(e.a, e.b); }},
      {"sin", [](E e) { return std::sin(e.a); }},
      {"cos", [](E e) { return std::cos(e.a); }},
      {"relu", [](E e) { return e.kinks.Less(e.a, 0) ? 0 : e.a; }},
      {"leaky_relu",
       [](E e) { return e.kinks.Less(e.a, 0) ? e.number * e.a : e.a; }},
      {"tanh", [](E e) { return std::tanh(e.a); }},
      {"sigmoid", [](E e) { return Logistic(e.a); }},
  };
  const auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace lockstep::graph::test
