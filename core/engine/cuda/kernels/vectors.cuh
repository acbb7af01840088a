// Several elements at once, between memory and floats.

#if ELEMENT == 0
using T = float;
#else
using T = unsigned short;
#endif

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

constexpr float kLog2e = 1.4426950408889634F;

DEVICE float infinity() { return __uint_as_float(0x7f800000U); }

template <int N>
struct Floats {
  float values[N];

  DEVICE float& operator[](int i) { return values[i]; }
  DEVICE float operator[](int i) const { return values[i]; }
};

// As they lie in memory, which takes fewer registers while a load is under way.
template <class E, int N>
struct alignas(N * sizeof(E) < 16 ? N * sizeof(E) : 16) Packed {
  unsigned words[N * sizeof(E) / 4];

  DEVICE Floats<N> floats() const {
    Floats<N> result;
    if constexpr (sizeof(E) == 4) {
      UNROLLED(i, N) result[i] = __uint_as_float(words[i]);
    } else {
      UNROLLED(i, N / 2) unpack(words[i], result[2 * i], result[(2 * i) + 1]);
    }
    return result;
  }
};

template <class E, int N>
DEVICE Packed<E, N> load(const void* base, long long at) {
  return *reinterpret_cast<const Packed<E, N>*>(static_cast<const E*>(base) + at);
}

template <class E, int N>
DEVICE void store(void* base, long long at, const Floats<N>& values) {
  Packed<E, N> packed;
  if constexpr (sizeof(E) == 4) {
    UNROLLED(i, N) packed.words[i] = __float_as_uint(values[i]);
  } else {
    UNROLLED(i, N / 2) packed.words[i] = pack(values[2 * i], values[(2 * i) + 1]);
  }
  *reinterpret_cast<Packed<E, N>*>(static_cast<E*>(base) + at) = packed;
}

template <class E>
DEVICE float load_one(const void* base, long long at) {
  const E stored = static_cast<const E*>(base)[at];
  if constexpr (sizeof(E) == 4) {
    return stored;
  } else {
    float low, high;
    unpack(stored, low, high);
    return low;
  }
}

template <class E>
DEVICE void store_one(void* base, long long at, float value) {
  if constexpr (sizeof(E) == 4) {
    static_cast<E*>(base)[at] = value;
  } else {
    static_cast<E*>(base)[at] = static_cast<E>(pack(value, 0));
  }
}

DEVICE float warp_sum(float value) {
  UNROLLED(i, 5) value += of_lane(value, 1 << i);
  return value;
}

DEVICE float warp_max(float value) {
  UNROLLED(i, 5) value = fmaxf(value, of_lane(value, 1 << i));
  return value;
}
