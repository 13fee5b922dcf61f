// A readout taken back through the gates as a real vector over Pauli strings, and the adjoint of that.
//
// Each segment has a buffer of its own. It is filled from the one before and then updated in place, so the
// backward pass undoes the updates, and finds whatever cannot be undone still in the earlier buffer.
#pragma once

namespace cqnn {
namespace {

// Turns each pair of entries (a, b) from a towards b. The last pairs are stored at different scales, and
// have the ratio of those, and its inverse, as factors.
CQNN_INLINE void rotate_pairs(const PairTable& table, Word sine, Word cosine, Word* v) {
  const uint32_t* pair = &table.pairs[0];
  const auto turn = [&](Word up, Word down) CQNN_INLINED {
    Word *a = v + pair[0], *b = v + pair[1];
    const Word old_a = *a, old_b = *b;
    *a = cosine * old_a - down * old_b;
    *b = cosine * old_b + up * old_a;
    pair += 2;
  };
  const int n_scaled = table.factors.size() / 2;
  for (int left = table.pairs.size() / 2 - n_scaled; left--;) turn(sine, sine);
  for (int k = 0; k < n_scaled; ++k) turn(sine * table.factors[2 * k], sine * table.factors[2 * k + 1]);
}

// Undoes that in v, takes the adjoint w back through it, and returns the angle's derivative.
CQNN_INLINE Word unrotate_pairs(const PairTable& table, Word sine, Word cosine, Word* v, Word* w) {
  const uint32_t* pair = &table.pairs[0];
  Word gain{}, loss{};
  const auto turn = [&](auto up, auto down) CQNN_INLINED {
    const int64_t a = pair[0], b = pair[1];
    const Word va = v[a], vb = v[b], wa = w[a], wb = w[b];
    const Word from_a = up(va), from_b = down(vb);
    gain += wb * from_a;
    loss += wa * from_b;
    v[a] = cosine * va + sine * from_b;
    v[b] = cosine * vb - sine * from_a;
    w[a] = cosine * wa + sine * up(wb);
    w[b] = cosine * wb - sine * down(wa);
    pair += 2;
  };
  const int n_scaled = table.factors.size() / 2;
  const auto same = [&](Word word) CQNN_INLINED { return word; };
  for (int left = table.pairs.size() / 2 - n_scaled; left--;) turn(same, same);
  for (int k = 0; k < n_scaled; ++k) {
    turn([up = table.factors[2 * k]](Word word) CQNN_INLINED { return up * word; },
         [down = table.factors[2 * k + 1]](Word word) CQNN_INLINED { return down * word; });
  }
  return gain - loss;
}

// Calls body(from, to, factor) for each pair.
CQNN_INLINE void for_each_link(const PairTable& table, auto body) {
  const uint32_t* pair = &table.pairs[0];
  for (const double factor : table.factors) body(pair[0], pair[1], factor), pair += 2;
}

// A view of one sweep. Its memory holds two buffers for the adjoint, or for a forward pass alone, and then
// the segments' own.
class OperatorSweep {
 public:
  OperatorSweep(const Sweep& sweep, const Plan& plan, const Loops& loops, bool derivatives, Word* memory,
                Status& status)
      : sweep_(sweep),
        plan_(plan),
        loops_(loops),
        derivatives_(derivatives),
        memory_(memory),
        status_(status) {}

  void run_forward(Word* values, const Word* cosines) {
    const int count = sweep_.segments.size();
    for (int index = 0; index < count; ++index) run_segment(index, values, cosines);
    values[sweep_.result] = *buffer(count - 1);
    status_.spent = false;
  }

  // Turns the result's adjoint, if it is among `sources`, into those of the angles and weights.
  void run_backward(Word* values, const Word* cosines, const auto& sources, Word* adjoints) {
    bool matters = false;
    for (const Run run : sources) matters |= run.begin <= sweep_.result && sweep_.result < run.end;
    if (!matters) return clear(adjoints + sweep_.first_angle, sweep_.n_angles);
    if (status_.spent) run_forward(values, cosines);
    status_.spent = true;
    const int count = sweep_.segments.size();
    *spare(count - 1) = adjoints[sweep_.result];
    for (int index = count - 1; index; --index) {
      const int n_replays = sweep_.segments[index].n_replays;
      for (int earlier = index - n_replays; earlier < index; ++earlier) run_segment(earlier, values, cosines);
      unwind_segment(index, values, cosines, adjoints);
    }
  }

 private:
  Word* spare(int index) const { return memory_ + index % 2 * sweep_.stride; }
  Word* buffer(int index) const {
    return derivatives_ ? memory_ + sweep_.segments[index].offset : spare(index);
  }

  const PairTable& table_of(const Update& update) const {
    const PairTable& table = plan_.tables[update.table];
    if (table.pairs.size() > kPairsUnchecked) loops_.checkpoint();
    return table;
  }

  void run_segment(int index, const Word* values, const Word* cosines) const {
    const Segment& segment = sweep_.segments[index];
    Word* v = buffer(index);
    if (!index) return void(*v = broadcast(1));
    clear(v, segment.size);
    for (const Update& update : segment.updates) {
      const PairTable& table = table_of(update);
      if (update.kind == Update::kRotate) {
        rotate_pairs(table, values[update.value], cosines[update.value], v);
        continue;
      }
      const Word* in = update.kind == Update::kCarry ? buffer(index - 1) : v;
      const Word weight = update.value < 0 ? broadcast(1) : values[update.value];
      for_each_link(table, [&](int64_t from, int64_t to, double factor)
                               CQNN_INLINED { v[to] += factor * weight * in[from]; });
    }
  }

  void unwind_segment(int index, const Word* values, const Word* cosines, Word* adjoints) const {
    const Segment& segment = sweep_.segments[index];
    Word *v = buffer(index), *w = spare(index);
    bool cleared = false;
    for (int k = segment.updates.size(); k--;) {
      const Update& update = segment.updates[k];
      const PairTable& table = table_of(update);
      if (update.kind == Update::kRotate) {
        adjoints[update.value] = unrotate_pairs(table, values[update.value], cosines[update.value], v, w);
        continue;
      }
      const bool carries = update.kind == Update::kCarry;
      Word *in = carries ? buffer(index - 1) : v, *w_in = carries ? spare(index - 1) : w;
      if (carries && !cleared) clear(w_in, sweep_.segments[index - 1].size), cleared = true;
      const Word weight = update.value < 0 ? broadcast(1) : values[update.value];
      if (update.value >= 0) {
        for_each_link(table, [&](int64_t from, int64_t to, double factor)
                                 CQNN_INLINED { adjoints[update.value] += factor * w[to] * in[from]; });
      }
      for_each_link(table, [&](int64_t from, int64_t to, double factor) CQNN_INLINED {
        w_in[from] += factor * weight * w[to];
        if (!carries) v[to] -= factor * weight * v[from];
      });
    }
  }

  static constexpr unsigned kPairsUnchecked = 1 << 14;

  const Sweep& sweep_;
  const Plan& plan_;
  const Loops& loops_;
  const bool derivatives_;
  Word* const memory_;
  Status& status_;
};

}  // namespace
}  // namespace cqnn
