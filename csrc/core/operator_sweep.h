// A readout taken back through the gates as a real vector over Pauli strings, and the adjoint of that.
//
// Each segment has a buffer of its own. It is filled from the one before and then updated in place, so the
// backward pass undoes the updates, and finds whatever cannot be undone still in the earlier buffer.
#pragma once

namespace cqnn {
namespace {

// Two places, as one load fetches them.
struct Pair {
  uint64_t both;

  CQNN_INLINE int64_t a() const { return uint32_t(both); }
  CQNN_INLINE int64_t b() const { return both >> 32; }
};

// Calls body(first, second, sum) for the next rows of one or two pairs, where `sum` is 0 and 1 in turn so
// that sums need not wait for each other. Rows are fetched four at a time, ahead of their stores: a processor
// may hold a load back until it knows the addresses of all earlier stores.
template <int kPairs>
CQNN_INLINE void for_rows(const uint64_t*& next, int count, auto body) {
  for (; count >= 4; count -= 4, next += 4 * kPairs) {
    uint64_t rows[4 * kPairs];
    CQNN_UNROLL for (int k = 0; k < 4 * kPairs; ++k) rows[k] = next[k];
    keep_order();
    CQNN_UNROLL for (int k = 0; k < 4; ++k)
        body(Pair{rows[k * kPairs]}, Pair{rows[(k + 1) * kPairs - 1]}, k % 2);
  }
  for (; count--; next += kPairs) body(Pair{next[0]}, Pair{next[kPairs - 1]}, 0);
}

// A rotation, section by section of its table.
CQNN_INLINE void rotate(const IndexTable& table, Word sine, Word cosine, Word* v) {
  const uint64_t* next = table.places.data();
  const double* factor = table.factors.data();
  for_rows<2>(next, table.n_merges, [&](Pair at, Pair result, int) CQNN_INLINED {
    v[result.a()] = cosine * v[at.a()] + sine * *factor++ * v[at.b()];
  });
  for_rows<1>(next, table.n_splits, [&](Pair at, Pair, int) CQNN_INLINED {
    const Word a = v[at.a()];
    v[at.a()] = cosine * a;
    v[at.b()] = sine * a;
  });
  const auto turn = [&](Pair at, Word up, Word down) CQNN_INLINED {
    const Word a = v[at.a()], b = v[at.b()];
    v[at.a()] = cosine * a - down * b;
    v[at.b()] = cosine * b + up * a;
  };
  for_rows<1>(next, table.n_pairs, [&](Pair at, Pair, int) CQNN_INLINED { turn(at, sine, sine); });
  for_rows<1>(next, table.n_scaled, [&](Pair at, Pair, int) CQNN_INLINED {
    turn(at, sine * factor[0], sine * factor[1]), factor += 2;
  });
}

// Undoes it in v, takes the adjoint w back through it, and returns the angle's derivative.
CQNN_INLINE Word unrotate(const IndexTable& table, Word sine, Word cosine, Word* v, Word* w) {
  const uint64_t* next = table.places.data();
  const double* factor = table.factors.data();
  Word gain[2] = {}, loss[2] = {};
  for_rows<2>(next, table.n_merges, [&](Pair at, Pair result, int sum) CQNN_INLINED {
    const int64_t a = at.a(), b = at.b();
    const Word to_a = w[result.a()], to_b = *factor++ * to_a;
    loss[sum] += to_a * v[a];
    gain[sum] += to_b * v[b];
    w[a] = cosine * to_a;
    w[b] = sine * to_b;
  });
  for (int sum = 0; sum < 2; ++sum) gain[sum] *= cosine, loss[sum] *= sine;
  for_rows<1>(next, table.n_splits, [&](Pair at, Pair, int sum) CQNN_INLINED {
    const int64_t a = at.a(), b = at.b();
    const Word va = v[a], vb = v[b], wa = w[a], wb = w[b];
    gain[sum] += wb * va;
    loss[sum] += wa * vb;
    v[a] = cosine * va + sine * vb;
    w[a] = cosine * wa + sine * wb;
  });
  const auto turn = [&](Pair at, int sum, auto up, auto down) CQNN_INLINED {
    const int64_t a = at.a(), b = at.b();
    const Word va = v[a], vb = v[b], wa = w[a], wb = w[b];
    const Word from_a = up(va), from_b = down(vb);
    gain[sum] += wb * from_a;
    loss[sum] += wa * from_b;
    v[a] = cosine * va + sine * from_b;
    v[b] = cosine * vb - sine * from_a;
    w[a] = cosine * wa + sine * up(wb);
    w[b] = cosine * wb - sine * down(wa);
  };
  const auto same = [&](Word word) CQNN_INLINED { return word; };
  for_rows<1>(next, table.n_pairs, [&](Pair at, Pair, int sum) CQNN_INLINED { turn(at, sum, same, same); });
  for_rows<1>(next, table.n_scaled, [&](Pair at, Pair, int sum) CQNN_INLINED {
    const double up = factor[0], down = factor[1];
    turn(
        at, sum, [&](Word word) CQNN_INLINED { return up * word; },
        [&](Word word) CQNN_INLINED { return down * word; });
    factor += 2;
  });
  return gain[0] + gain[1] - loss[0] - loss[1];
}

// What a link adds to is its own end, or the zero in place 0 if that end has no value yet.
struct Link {
  int64_t from, to, from_base, to_base;
  double factor;
};

CQNN_INLINE void for_each_link(const IndexTable& table, auto body) {
  const uint64_t* next = table.places.data();
  const double* factor = table.factors.data();
  for_rows<2>(next, table.factors.size(), [&](Pair ends, Pair bases, int) CQNN_INLINED {
    body(Link{ends.a(), ends.b(), bases.a(), bases.b(), *factor++});
  });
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
    values[sweep_.result] = buffer(count - 1)[kFirstPlace];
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
    spare(0)[0] = spare(1)[0] = Word{};
    spare(count - 1)[kFirstPlace] = adjoints[sweep_.result];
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

  const IndexTable& table_of(const Update& update) const {
    const IndexTable& table = plan_.tables[update.table];
    if (table.places.size() > kPlacesUnchecked) loops_.checkpoint();
    return table;
  }

  void run_segment(int index, const Word* values, const Word* cosines) const {
    Word* v = buffer(index);
    v[0] = v[1] = Word{};
    if (!index) v[kFirstPlace] = broadcast(1);
    for (const Update& update : sweep_.segments[index].updates) {
      const IndexTable& table = table_of(update);
      const Word* in = update.kind == Update::kCarry ? buffer(index - 1) : v;
      const auto add = [&](Link link, auto term)
                           CQNN_INLINED { v[link.to] = v[link.to_base] + link.factor * term; };
      if (update.kind == Update::kRotate) {
        rotate(table, values[update.value], cosines[update.value], v);
      } else if (update.value < 0) {
        for_each_link(table, [&](Link link) CQNN_INLINED { add(link, in[link.from]); });
      } else {
        const Word weight = values[update.value];
        for_each_link(table, [&](Link link) CQNN_INLINED { add(link, weight * in[link.from]); });
      }
    }
  }

  void unwind_segment(int index, const Word* values, const Word* cosines, Word* adjoints) const {
    const List<Update>& updates = sweep_.segments[index].updates;
    Word *v = buffer(index), *w = spare(index);
    for (int k = updates.size(); k--;) {
      const Update& update = updates[k];
      const IndexTable& table = table_of(update);
      const bool carries = update.kind == Update::kCarry;
      Word *in = carries ? buffer(index - 1) : v, *w_in = carries ? spare(index - 1) : w;
      const auto undo = [&](Link link, auto factor) CQNN_INLINED {
        w_in[link.from] = w_in[link.from_base] + factor * w[link.to];
        if (!carries && link.to_base) v[link.to] -= factor * v[link.from];
      };
      if (update.kind == Update::kRotate) {
        adjoints[update.value] = unrotate(table, values[update.value], cosines[update.value], v, w);
      } else if (update.value < 0) {
        for_each_link(table, [&](Link link) CQNN_INLINED { undo(link, link.factor); });
      } else {
        Word weight = values[update.value], derivative{};
        for_each_link(table, [&](Link link) CQNN_INLINED {
          derivative += link.factor * w[link.to] * in[link.from];
          undo(link, link.factor * weight);
        });
        adjoints[update.value] = derivative;
      }
    }
  }

  static constexpr int kFirstPlace = 2;  // those before it hold zero
  static constexpr unsigned kPlacesUnchecked = 1 << 14;

  const Sweep& sweep_;
  const Plan& plan_;
  const Loops& loops_;
  const bool derivatives_;
  Word* const memory_;
  Status& status_;
};

}  // namespace
}  // namespace cqnn
