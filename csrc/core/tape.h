// Formulas that are not linear in the parameters. Each node is one more feature: a function of slots of its
// own, its arguments, whose `values` hold its slopes in them.
#pragma once

#include "chain_rule.h"
#include "functions.h"

namespace cqnn {
namespace {

constexpr double kLargestDouble = 0x1.fffffffffffffp1023;

CQNN_INLINE void evaluate_level(const SlotTerms& table, const List<Node>& nodes, int function, Slopes slopes,
                                Word* features, Word* values) {
  share(nodes.size(), [&](int index) CQNN_INLINED {
    const Node& node = nodes[index];
    const bool binary = Level::is_binary(function);
    const Word a = slot_value(table, node.argument, slopes, features);
    const Word b = binary ? slot_value(table, node.argument + 1, slopes, features) : a;
    const Local<Word> local = applied(function, a, b);
    if (any_above(magnitude(local.value), kLargestDouble)) [[unlikely]]
      report_overflow();
    features[node.feature] = local.value;
    values[node.argument] = local.slope;
    if (binary) values[node.argument + 1] = local.second_slope;
  });
}

CQNN_INLINE void evaluate_nodes(const SlotTerms& table, Run levels, Slopes slopes, Word* features,
                                Word* values) {
  for (int index = levels.begin; index < levels.end; ++index) {
    const Level& level = table.levels[index];
    const auto evaluate = [&](int function) CQNN_INLINED {
      evaluate_level(table, level.nodes, function, slopes, features, values);
    };
    // The commonest functions get loops of their own, with no choice in them.
    switch (level.function) {
      case Level::kTanh:
        evaluate(Level::kTanh);
        break;
      case Level::kProduct:
        evaluate(Level::kProduct);
        break;
      default:
        evaluate(level.function);
    }
  }
}

// From the other slots' adjoints to the arguments'.
CQNN_INLINE void differentiate_nodes(const SlotTerms& table, Slopes slopes, const Word* values,
                                     Word* adjoints) {
  for (int last = table.levels.size(); last--;) {
    const Level& level = table.levels[last];
    share(level.nodes.size(), [&](int index) CQNN_INLINED {
      const Node& node = level.nodes[index];
      Word adjoint{};
      for (const int t : node.uses) adjoint += slopes[t] * adjoints[table.terms[t].slot];
      adjoints[node.argument] = adjoint * values[node.argument];
      if (Level::is_binary(level.function)) adjoints[node.argument + 1] = adjoint * values[node.argument + 1];
    });
  }
}

}  // namespace
}  // namespace cqnn
