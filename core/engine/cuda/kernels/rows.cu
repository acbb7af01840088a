// The losses' work along rows of float32: softmax and cross entropy over many prototypes, unit rows, and MAE's errors.
#if ELEMENT == 0

template <class Combine>
DEVICE float across_block(float value, const Combine& over_warp) {
  __shared__ float table[kSoftmaxThreads / 32];
  value = over_warp(value);
  __syncthreads();
  if (threadIdx.x % 32 == 0) table[threadIdx.x / 32] = value;
  __syncthreads();
  return over_warp(table[threadIdx.x % 32]);
}

DEVICE float block_sum(float value) {
  return across_block(value, [](float each) { return warp_sum(each); });
}

// The logarithm of a sum of exponentials, gathered in one pass.
struct LogSum {
  float largest = -3e38F;
  float sum = 0;

  DEVICE void add(const Floats<4>& x) {
    const float before = largest;
    largest = fmaxf(fmaxf(largest, fmaxf(x[0], x[1])), fmaxf(x[2], x[3]));
    sum *= fast_exp2((before - largest) * kLog2e);
    UNROLLED(i, 4) sum += fast_exp2((x[i] - largest) * kLog2e);
  }

  DEVICE void finish() {
    const float own = largest;
    largest = across_block(largest, [](float each) { return warp_max(each); });
    sum = block_sum(sum * fast_exp2((own - largest) * kLog2e));
  }

  DEVICE float share_of(float x) const { return fast_exp2((x - largest) * kLog2e) * fast_inverse(sum); }
};

// Calls use(x, other, column), with several reads under way. The second pass goes back, and so begins in the cache.
template <class Use>
DEVICE void along_wide_row(const RowArguments& in, const float* other, bool goes_back, const Use& use) {
  const float* x = in.x + (static_cast<long long>(blockIdx.x) * in.width);
  for (int first = 4 * threadIdx.x; first < in.width; first += 16 * kSoftmaxThreads) {
    const auto column = [&](int k) {
      const int ahead = first + (4 * k * kSoftmaxThreads);
      return ahead >= in.width ? -1 : goes_back ? in.width - 4 - ahead : ahead;
    };
    Packed<float, 4> xs[4];
    Packed<float, 4> others[4];
    UNROLLED(k, 4) {
      if (column(k) < 0) continue;
      xs[k] = load<float, 4>(x, column(k));
      others[k] = load<float, 4>(other, column(k));
    }
    UNROLLED(k, 4) if (column(k) >= 0) use(xs[k].floats(), others[k].floats(), column(k));
  }
}

// softmax(x * number + other)
KERNEL(softmax_rows, RowArguments, kSoftmaxThreads, 1) {
  LogSum total;
  along_wide_row(in, in.other, false, [&](Floats<4> x, const Floats<4>& shifts, int) {
    UNROLLED(i, 4) x[i] = fmaf(x[i], in.number, shifts[i]);
    total.add(x);
  });
  total.finish();
  along_wide_row(in, in.other, true, [&](Floats<4> x, const Floats<4>& shifts, int column) {
    UNROLLED(i, 4) x[i] = total.share_of(fmaf(x[i], in.number, shifts[i]));
    store<float>(in.result, (static_cast<long long>(blockIdx.x) * in.width) + column, x);
  });
}

// losses = -sum(other * log_softmax(x * number)), and the result is their gradient times the weights.
KERNEL(cross_entropy_rows, RowArguments, kSoftmaxThreads, 1) {
  const long long start = static_cast<long long>(blockIdx.x) * in.width;
  LogSum total;
  float mass = 0;
  along_wide_row(in, in.other + start, false, [&](Floats<4> x, const Floats<4>& targets, int) {
    UNROLLED(i, 4) {
      x[i] *= in.number;
      mass += targets[i];
    }
    total.add(x);
  });
  total.finish();
  mass = block_sum(mass);
  const float factor = in.number * (in.weights != nullptr ? in.weights[blockIdx.x] : 1);
  float shortfall = 0;
  along_wide_row(in, in.other + start, true, [&](Floats<4> x, const Floats<4>& targets, int column) {
    UNROLLED(i, 4) {
      x[i] *= in.number;
      shortfall += targets[i] * (total.largest - x[i]);
      x[i] = factor * ((mass * total.share_of(x[i])) - targets[i]);
    }
    store<float>(in.result, start + column, x);
  });
  shortfall = block_sum(shortfall);
  if (threadIdx.x == 0) in.losses[blockIdx.x] = shortfall + (mass * logf(total.sum));
}

// A row that one warp reads several times, from the cache.
struct NarrowRow {
  int index;
  int width;

  DEVICE explicit NarrowRow(const RowArguments& in)
      : index(((blockIdx.x * kRowThreads) + threadIdx.x) / 32), width(in.width) {}

  // Calls use(a's, b's, place).
  template <class Use>
  DEVICE void each(const float* a, const float* b, const Use& use) const {
    for (int column = 4 * (threadIdx.x % 32); column < width; column += 128) {
      const long long at = (static_cast<long long>(index) * width) + column;
      use(load<float, 4>(a, at).floats(), load<float, 4>(b, at).floats(), at);
    }
  }

  template <class Term>
  DEVICE float sum(const float* a, const float* b, const Term& term) const {
    float total = 0;
    each(a, b, [&](const Floats<4>& x, const Floats<4>& y, long long) { UNROLLED(i, 4) total += term(x[i], y[i]); });
    return warp_sum(total);
  }

  // No square overflows.
  DEVICE float length(const float* x) const {
    float largest = 1;
    each(x, x, [&](const Floats<4>& values, const Floats<4>&, long long) {
      UNROLLED(i, 4) largest = fmaxf(largest, fabsf(values[i]));
    });
    largest = warp_max(largest);
    const float shrink = 1 / largest;
    return largest * sqrtf(sum(x, x, [&](float value, float) { return value * shrink * (value * shrink); }));
  }
};

// x over its length, or over `number` if that is more.
KERNEL(unit_rows_forward, RowArguments, kRowThreads, 1) {
  const NarrowRow row(in);
  if (row.index >= in.rows) return;
  const float length = row.length(in.x);
  const float gain = 1 / (length < in.number ? in.number : length);
  row.each(in.x, in.x, [&](Floats<4> x, const Floats<4>&, long long at) {
    UNROLLED(i, 4) x[i] *= gain;
    store<float>(in.result, at, x);
  });
}

KERNEL(unit_rows_backward, RowArguments, kRowThreads, 1) {
  const NarrowRow row(in);
  if (row.index >= in.rows) return;
  const float length = row.length(in.x);
  const float gain = 1 / (length < in.number ? in.number : length);
  const float along =
      row.sum(in.x, in.other, [&](float x, float dy) { return length < in.number ? 0 : x * gain * dy; });
  row.each(in.x, in.other, [&](const Floats<4>& x, Floats<4> dy, long long at) {
    UNROLLED(i, 4) dy[i] = gain * (dy[i] - (x[i] * gain * along));
    store<float>(in.result, at, dy);
  });
}

// losses = mean((x - other) ^ 2), and the result is their gradient. If `number` is above 0, `other` is standardised
// first, with that added to its unbiased variance.
KERNEL(squared_error_rows, RowArguments, kRowThreads, 1) {
  const NarrowRow row(in);
  if (row.index >= in.rows) return;
  const auto width = static_cast<float>(in.width);
  float mean = 0;
  float gain = 1;
  if (in.number > 0) {
    mean = row.sum(in.other, in.other, [](float y, float) { return y; }) / width;
    const float squares = row.sum(in.other, in.other, [&](float y, float) { return (y - mean) * (y - mean); });
    gain = rsqrtf((squares / (width - 1)) + in.number);
  }
  const float slope = 2 / width;
  float loss = 0;
  row.each(in.x, in.other, [&](Floats<4> x, const Floats<4>& y, long long at) {
    UNROLLED(i, 4) {
      const float error = x[i] - ((y[i] - mean) * gain);
      loss += error * error;
      x[i] = slope * error;
    }
    store<float>(in.result, at, x);
  });
  loss = warp_sum(loss);
  if (threadIdx.x % 32 == 0) in.losses[row.index] = loss / width;
}

#endif
