// BatchNorm with its sum and ReLU. Each way is a sweep that sums, sum_parts, and a sweep that writes.

constexpr int kRowsAhead = sizeof(T) == 2 ? 4 : 2;

// Of this thread's channels in one group.
struct ChannelMoments {
  Floats<8> mean;
  Floats<8> variance;

  DEVICE ChannelMoments(const BatchNormArguments& in, int group) {
    const int at = min(first_column(), in.channels - 8);
    mean = load<float, 8>(in.centres, (group * in.channels) + at).floats();
    const Floats<8> sums = load<float, 8>(in.moments, (2 * group * in.channels) + at).floats();
    const Floats<8> squares = load<float, 8>(in.moments, (((2 * group) + 1) * in.channels) + at).floats();
    const float share = 1 / static_cast<float>(in.rows);
    UNROLLED(i, 8) {
      const float offset = sums[i] * share;
      const float spread = (squares[i] * share) - (offset * offset);
      mean[i] += offset;
      variance[i] = spread < 0 ? 0 : spread;
    }
  }
};

// y = x * scale + shift, before the sum and the ReLU.
struct ChannelAffine : ChannelMoments {
  Floats<8> scale;
  Floats<8> shift;

  DEVICE explicit ChannelAffine(const BatchNormArguments& in) : ChannelMoments(in, blockIdx.z) {
    scale = load<float, 8>(in.weight, min(first_column(), in.channels - 8)).floats();
    shift = load<float, 8>(in.bias, min(first_column(), in.channels - 8)).floats();
    UNROLLED(i, 8) {
      scale[i] *= rsqrtf(variance[i] + in.epsilon);
      shift[i] = fmaf(-mean[i], scale[i], shift[i]);
    }
  }

  DEVICE float of(const Floats<8>& x, int i) const { return fmaf(x[i], scale[i], shift[i]); }
};

// One thread for each 8 channels does what is done once.
DEVICE bool is_first_of_channels(const BatchNormArguments& in) {
  return blockIdx.y == 0 && blockIdx.z == 0 && threadIdx.y == 0 && first_column() < in.channels;
}

DEVICE float rows_of_all_ranks(const BatchNormArguments& in) {
  return in.all_rows != nullptr ? *in.all_rows : static_cast<float>(in.rows);
}

// The centre is the group's first row, so that a large mean does not drown the variance.
KERNEL(batch_norm_moments, BatchNormArguments, kColumnThreads, 2) {
  const int column = min(first_column(), in.channels - 8);
  const Floats<8> centre = load<T, 8>(in.x, (blockIdx.z * in.rows * in.channels) + column).floats();
  if (blockIdx.y == 0 && threadIdx.y == 0) store<float>(in.centres, (blockIdx.z * in.channels) + column, centre);
  Floats<8> sums[2] = {};
  sweep<2 * kRowsAhead>(
      in.rows, in.channels, true, [&](long long at) { return load<T, 8>(in.x, at); },
      [&](const Packed<T, 8>& found, long long) {
        const Floats<8> x = found.floats();
        UNROLLED(i, 8) {
          const float offset = x[i] - centre[i];
          sums[0][i] += offset;
          sums[1][i] += offset * offset;
        }
      });
  store_part(sums, in.parts, in.channels);
}

DEVICE void record_statistics(const BatchNormArguments& in) {
  if (in.running_mean == nullptr || !is_first_of_channels(in)) return;
  const float rows = rows_of_all_ranks(in);
  const float unbiased = rows / fmaxf(rows - 1, 1);
  Floats<8> mean = load<float, 8>(in.running_mean, first_column()).floats();
  Floats<8> variance = load<float, 8>(in.running_variance, first_column()).floats();
  for (unsigned group = 0; group < gridDim.z; ++group) {
    const ChannelMoments moments(in, group);
    UNROLLED(i, 8) {
      mean[i] = ((1 - in.momentum) * mean[i]) + (in.momentum * moments.mean[i]);
      variance[i] = ((1 - in.momentum) * variance[i]) + (in.momentum * unbiased * moments.variance[i]);
    }
  }
  store<float>(in.running_mean, first_column(), mean);
  store<float>(in.running_variance, first_column(), variance);
  if (first_column() == 0) *in.batches += gridDim.z;
}

// The comparisons with 0 let a NaN through.
KERNEL(batch_norm_forward, BatchNormArguments, kColumnThreads, 2) {
  const ChannelAffine affine(in);
  sweep<2 * kRowsAhead>(
      in.rows, in.channels, false, [&](long long at) { return load<T, 8>(in.x, at); },
      [&](const Packed<T, 8>& found, long long at) {
        Floats<8> y = found.floats();
        UNROLLED(i, 8) {
          y[i] = affine.of(y, i);
          if (in.relu && y[i] < 0) y[i] = 0;
        }
        store<T>(in.y, at, y);
      });
  record_statistics(in);
}

struct BatchNormRow {
  Packed<T, 8> x;
  Packed<T, 8> other;  // the shortcut, or dy
  Packed<T, 8> second_dy;
  unsigned positive;
};

KERNEL(batch_norm_join_forward, BatchNormArguments, kColumnThreads, 2) {
  const ChannelAffine affine(in);
  sweep<kRowsAhead>(
      in.rows, in.channels, false,
      [&](long long at) { return BatchNormRow{load<T, 8>(in.x, at), load<T, 8>(in.shortcut, at), {}, 0}; },
      [&](const BatchNormRow& found, long long at) {
        const Floats<8> x = found.x.floats();
        Floats<8> y = found.other.floats();
        unsigned positive = 0;
        UNROLLED(i, 8) {
          y[i] += affine.of(x, i);
          if (y[i] > 0) positive |= 1U << i;
          if (y[i] < 0) y[i] = 0;
        }
        store<T>(in.y, at, y);
        in.positive[at >> 3] = static_cast<unsigned char>(positive);
      });
  record_statistics(in);
}

DEVICE void add_slopes(Floats<8> (&sums)[2], const Floats<8>& dy, const Floats<8>& x, const Floats<8>& mean) {
  UNROLLED(i, 8) {
    sums[0][i] += dy[i];
    sums[1][i] += dy[i] * (x[i] - mean[i]);
  }
}

DEVICE BatchNormRow read_with_gradient(const BatchNormArguments& in, long long at) {
  return {load<T, 8>(in.x, at), load<T, 8>(in.dy, at), {}, 0};
}

// Without a shortcut, x tells where the ReLU was open.
DEVICE Floats<8> before_relu(const BatchNormArguments& in, const ChannelAffine& affine, const BatchNormRow& row) {
  const Floats<8> x = row.x.floats();
  Floats<8> dy = row.other.floats();
  UNROLLED(i, 8) if (in.relu && affine.of(x, i) <= 0) dy[i] = 0;
  return dy;
}

KERNEL(batch_norm_slopes, BatchNormArguments, kColumnThreads, 2) {
  const ChannelAffine affine(in);
  Floats<8> sums[2] = {};
  sweep<kRowsAhead>(
      in.rows, in.channels, true, [&](long long at) { return read_with_gradient(in, at); },
      [&](const BatchNormRow& found, long long) {
        add_slopes(sums, before_relu(in, affine, found), found.x.floats(), affine.mean);
      });
  store_part(sums, in.parts, in.channels);
}

// It writes the shortcut's gradient, which batch_norm_backward then takes as dy, with no ReLU.
KERNEL(batch_norm_join_slopes, BatchNormArguments, kColumnThreads, 2) {
  const ChannelMoments moments(in, blockIdx.z);
  Floats<8> sums[2] = {};
  sweep<kRowsAhead>(
      in.rows, in.channels, true,
      [&](long long at) {
        BatchNormRow row = read_with_gradient(in, at);
        if (in.second_dy != nullptr) row.second_dy = load<T, 8>(in.second_dy, at);
        row.positive = in.positive[at >> 3];
        return row;
      },
      [&](const BatchNormRow& found, long long at) {
        Floats<8> dy = found.other.floats();
        const Floats<8> second = found.second_dy.floats();
        UNROLLED(i, 8) dy[i] = ((found.positive >> i) & 1) != 0 ? dy[i] + second[i] : 0;
        store<T>(in.dshortcut, at, dy);
        add_slopes(sums, dy, found.x.floats(), moments.mean);
      });
  store_part(sums, in.parts, in.channels);
}

DEVICE Floats<8> slopes_at(const BatchNormArguments& in, const float* slopes, int group, int which) {
  return load<float, 8>(slopes, (((2 * group) + which) * in.channels) + min(first_column(), in.channels - 8)).floats();
}

KERNEL(batch_norm_backward, BatchNormArguments, kColumnThreads, 2) {
  const ChannelAffine affine(in);
  const float share = 1 / rows_of_all_ranks(in);
  Floats<8> offset = slopes_at(in, in.slopes, blockIdx.z, 0);
  Floats<8> tilt = slopes_at(in, in.slopes, blockIdx.z, 1);
  UNROLLED(i, 8) {
    offset[i] *= share;
    tilt[i] *= share / (affine.variance[i] + in.epsilon);
  }
  sweep<kRowsAhead>(
      in.rows, in.channels, false, [&](long long at) { return read_with_gradient(in, at); },
      [&](const BatchNormRow& found, long long at) {
        const Floats<8> x = found.x.floats();
        Floats<8> dx = before_relu(in, affine, found);
        UNROLLED(i, 8) dx[i] = affine.scale[i] * (dx[i] - offset[i] - ((x[i] - affine.mean[i]) * tilt[i]));
        store<T>(in.dx, at, dx);
      });
  if (!is_first_of_channels(in)) return;
  Floats<8> dweight = {};
  Floats<8> dbias = {};
  for (unsigned group = 0; group < gridDim.z; ++group) {
    const ChannelMoments moments(in, group);
    const Floats<8> sums = slopes_at(in, in.own_slopes, group, 0);
    const Floats<8> products = slopes_at(in, in.own_slopes, group, 1);
    UNROLLED(i, 8) {
      dbias[i] += sums[i];
      dweight[i] += products[i] * rsqrtf(moments.variance[i] + in.epsilon);
    }
  }
  store<float>(in.dweight, first_column(), dweight);
  store<float>(in.dbias, first_column(), dbias);
}
