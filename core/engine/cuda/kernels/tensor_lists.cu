// Work on a list of tensors in one launch. The comments name an entry's tensors, then its numbers, then the list's.

// Calls use(entry, place) for every fourth place of this block's chunk.
template <class Use>
DEVICE void each_four(const ListArguments& in, const Use& use) {
  int low = 0;
  for (int high = in.size - 1; low < high;) {
    const int middle = (low + high) / 2;
    if (in.ends[middle] > static_cast<int>(blockIdx.x)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  const ListEntry& entry = in.entries[low];
  const long long first = static_cast<long long>(blockIdx.x - (low > 0 ? in.ends[low - 1] : 0)) * kListChunk;
  for (int i = 4 * threadIdx.x; i < kListChunk && first + i < entry.count; i += 4 * kListThreads) use(entry, first + i);
}

template <class E>
DEVICE bool is_whole_vector(const ListEntry& entry, int k, long long at) {
  return at + 4 <= entry.count && reinterpret_cast<unsigned long long>(entry.tensors[k]) % (4 * sizeof(E)) == 0;
}

// Zeros beyond the end.
template <class E = float>
DEVICE Floats<4> read_four(const ListEntry& entry, int k, long long at) {
  if (is_whole_vector<E>(entry, k, at)) return load<E, 4>(entry.tensors[k], at).floats();
  Floats<4> values;
  UNROLLED(i, 4) values[i] = at + i < entry.count ? load_one<E>(entry.tensors[k], at + i) : 0;
  return values;
}

template <class E = float>
DEVICE void write_four(const ListEntry& entry, int k, long long at, const Floats<4>& values) {
  if (is_whole_vector<E>(entry, k, at)) return store<E>(entry.tensors[k], at, values);
  UNROLLED(i, 4) if (at + i < entry.count) store_one<E>(entry.tensors[k], at + i, values[i]);
}

// Calls use(i, place in [outputs, taps, inputs]) for four places in [outputs, inputs, taps].
template <class Use>
DEVICE void each_channels_last(const ListEntry& entry, long long at, const Use& use) {
  int tap = static_cast<unsigned>(at) % entry.taps;
  int input = static_cast<unsigned>(at) / entry.taps % entry.inputs;
  int output = static_cast<unsigned>(at) / entry.taps / entry.inputs;
  UNROLLED(i, 4) {
    if (at + i < entry.count) use(i, (((output * entry.taps) + tap) * entry.inputs) + input);
    if (++tap < entry.taps) continue;
    tap = 0;
    if (++input < entry.inputs) continue;
    input = 0;
    ++output;
  }
}

// The copy in T, and the weight.
KERNEL(list_cast, ListArguments, kListThreads, 1) {
  each_four(in, [](const ListEntry& entry, long long at) {
    const Floats<4> values = read_four(entry, 1, at);
    if (entry.taps <= 1) return write_four<T>(entry, 0, at, values);
    each_channels_last(entry, at, [&](int i, int place) { store_one<T>(entry.tensors[0], place, values[i]); });
  });
}

// The sum, and up to three terms in T.
KERNEL(list_accumulate, ListArguments, kListThreads, 1) {
  each_four(in, [](const ListEntry& entry, long long at) {
    Floats<4> sum = read_four(entry, 0, at);
    for (int k = 1; k < 4 && entry.tensors[k] != nullptr; ++k) {
      if (entry.taps > 1) {
        each_channels_last(entry, at, [&](int i, int place) { sum[i] += load_one<T>(entry.tensors[k], place); });
      } else {
        const Floats<4> term = read_four<T>(entry, k, at);
        UNROLLED(i, 4) sum[i] += term[i];
      }
    }
    write_four(entry, 0, at, sum);
  });
}

#if ELEMENT == 0

// To, and from. They are only moved, so they may hold any words.
KERNEL(list_copy, ListArguments, kListThreads, 1) {
  each_four(in, [](const ListEntry& entry, long long at) { write_four(entry, 0, at, read_four(entry, 1, at)); });
}

// The tensor; none; the factor.
KERNEL(list_scale, ListArguments, kListThreads, 1) {
  each_four(in, [&](const ListEntry& entry, long long at) {
    Floats<4> x = read_four(entry, 0, at);
    UNROLLED(i, 4) x[i] *= in.numbers[0];
    write_four(entry, 0, at, x);
  });
}

// To, and towards; none; the weight.
KERNEL(list_lerp, ListArguments, kListThreads, 1) {
  each_four(in, [&](const ListEntry& entry, long long at) {
    Floats<4> x = read_four(entry, 0, at);
    const Floats<4> towards = read_four(entry, 1, at);
    UNROLLED(i, 4) x[i] += in.numbers[0] * (towards[i] - x[i]);
    write_four(entry, 0, at, x);
  });
}

// The first thread gets the sum.
DEVICE double sum_over_list_block(double value) {
  __shared__ double table[kListThreads];
  table[threadIdx.x] = value;
  for (unsigned half = kListThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) table[threadIdx.x] += table[threadIdx.x + half];
  }
  return threadIdx.x == 0 ? table[0] : 0;
}

// A tensor, and perhaps another that is added to it; that one's factor. In doubles no square overflows.
KERNEL(list_squares, ListArguments, kListThreads, 1) {
  double sum = 0;
  each_four(in, [&](const ListEntry& entry, long long at) {
    Floats<4> x = read_four(entry, 0, at);
    if (entry.tensors[1] != nullptr) {
      const Floats<4> added = read_four(entry, 1, at);
      UNROLLED(i, 4) x[i] += entry.numbers[0] * added[i];
    }
    UNROLLED(i, 4) sum += static_cast<double>(x[i]) * x[i];
  });
  sum = sum_over_list_block(sum);
  if (threadIdx.x == 0) in.chunk_sums[blockIdx.x] = sum;
}

// It follows list_squares, with a block for each entry.
KERNEL(list_sum_chunks, ListArguments, kListThreads, 1) {
  double sum = 0;
  for (int chunk = (blockIdx.x > 0 ? in.ends[blockIdx.x - 1] : 0) + threadIdx.x; chunk < in.ends[blockIdx.x];
       chunk += kListThreads)
    sum += in.chunk_sums[chunk];
  sum = sum_over_list_block(sum);
  if (threadIdx.x == 0) in.sums[blockIdx.x] = sum;
}

// The weight, its gradient and two moments; the rate over the first moment's bias correction, one over the root of the
// second's, and the share that the decay leaves; 1 - beta1, beta2, 1 - beta2 and epsilon.
KERNEL(list_adamw, ListArguments, kListThreads, 1) {
  each_four(in, [&](const ListEntry& entry, long long at) {
    Floats<4> weight = read_four(entry, 0, at);
    const Floats<4> gradient = read_four(entry, 1, at);
    Floats<4> first = read_four(entry, 2, at);
    Floats<4> second = read_four(entry, 3, at);
    UNROLLED(i, 4) {
      first[i] += in.numbers[0] * (gradient[i] - first[i]);
      second[i] = (in.numbers[1] * second[i]) + (in.numbers[2] * gradient[i] * gradient[i]);
      const float spread = (sqrtf(second[i]) * entry.numbers[1]) + in.numbers[3];
      weight[i] = (weight[i] * entry.numbers[2]) - (entry.numbers[0] * first[i] / spread);
    }
    write_four(entry, 0, at, weight);
    write_four(entry, 2, at, first);
    write_four(entry, 3, at, second);
  });
}

// The weight, its gradient, perhaps a momentum buffer, and perhaps one double that scales the decayed gradient; none;
// the rate, the decay, the momentum, and 1 for Nesterov's.
KERNEL(list_sgd, ListArguments, kListThreads, 1) {
  each_four(in, [&](const ListEntry& entry, long long at) {
    Floats<4> weight = read_four(entry, 0, at);
    Floats<4> step = read_four(entry, 1, at);
    const auto* scale = static_cast<const double*>(entry.tensors[3]);
    UNROLLED(i, 4) {
      step[i] += in.numbers[1] * weight[i];
      if (scale != nullptr) step[i] = static_cast<float>(step[i] * *scale);
    }
    if (entry.tensors[2] != nullptr) {
      Floats<4> buffer = read_four(entry, 2, at);
      UNROLLED(i, 4) {
        buffer[i] = (in.numbers[2] * buffer[i]) + step[i];
        step[i] = in.numbers[3] != 0 ? step[i] + (in.numbers[2] * buffer[i]) : buffer[i];
      }
      write_four(entry, 2, at, buffer);
    }
    UNROLLED(i, 4) weight[i] -= in.numbers[0] * step[i];
    write_four(entry, 0, at, weight);
  });
}

#endif
