#include "core/engine/cpu/batch_norm.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/engine/cpu/tasks.hpp"

namespace core {
namespace {

constexpr double kEpsilon = 1e-5;

// The matrix as lines of several whole rows, so that inner loops are long however few the channels are. A task takes
// a block of lines: few enough to sum in floats, while blocks are summed in doubles, in their order.
class Lines {
 public:
  Lines(const Cpu& cpu, int64_t rows, int64_t channels)
      : cpu_(cpu), count_(rows * channels), channels_(channels), width_(channels * divide_up(kLeastWidth, channels)) {}

  // value(channel) for each place in a line.
  template <class Value>
  std::vector<float> spread(const Value& value) const {
    std::vector<float> line(width_);
    for (int64_t i = 0; i < width_; ++i) line[i] = i < channels_ ? static_cast<float>(value(i)) : line[i - channels_];
    return line;
  }

  // Calls visit(element, place in its line, block).
  template <class Visit>
  void each(const Visit& visit) const {
    run_tasks(cpu_, blocks(), [&](int64_t block) {
      const Visit local = visit;  // what it captured can stay in registers, whatever it writes to
      const int64_t end = std::min(count_, (block + 1) * kBlockLines * width_);
      for (int64_t start = block * kBlockLines * width_; start < end; start += width_) {
        const int64_t length = std::min(width_, end - start);
#pragma GCC ivdep
        for (int64_t i = 0; i < length; ++i) local(start + i, i, block);
      }
    });
  }

  struct Terms {
    float first;
    float second;
  };
  struct Sums {
    double first = 0;
    double second = 0;
  };

  // For each channel, the sums of terms(element, place in its line).
  template <class Make>
  std::vector<Sums> sum(const Make& terms) const {
    std::vector<float> firsts(blocks() * width_);
    std::vector<float> seconds(firsts.size());
    each([terms, width = width_, first = firsts.data(), second = seconds.data()](int64_t at, int64_t i, int64_t block) {
      const Terms both = terms(at, i);
      first[(block * width) + i] += both.first;
      second[(block * width) + i] += both.second;
    });
    std::vector<Sums> sums(channels_);
    for (size_t start = 0; start < firsts.size(); start += channels_) {
      for (int64_t c = 0; c < channels_; ++c) {
        sums[c].first += firsts[start + c];
        sums[c].second += seconds[start + c];
      }
    }
    return sums;
  }

 private:
  static constexpr int64_t kLeastWidth = 256;
  static constexpr int64_t kBlockLines = 128;

  int64_t blocks() const { return divide_up(count_, kBlockLines * width_); }

  Cpu cpu_;
  int64_t count_;
  int64_t channels_;
  int64_t width_;
};

double inverse_deviation(const Normalization& norm, int64_t channel) {
  return 1 / std::sqrt(norm.moments.variance[channel] + kEpsilon);
}

// y = (x - mean) * gain + bias along a line. Subtracting first makes a constant column give exactly its bias.
struct Affine {
  Affine(const Lines& lines, const Normalization& norm)
      : mean(lines.spread([&](int64_t c) { return norm.moments.mean[c]; })),
        gain(lines.spread([&](int64_t c) { return norm.weight[c] * inverse_deviation(norm, c); })),
        bias(lines.spread([&](int64_t c) { return norm.bias[c]; })),
        floor(norm.relu ? 0 : std::numeric_limits<float>::quiet_NaN()) {}

  std::vector<float> mean;
  std::vector<float> gain;
  std::vector<float> bias;
  float floor;  // a y that is at most this becomes 0; nothing is at most NaN
};

// The backward pass goes over the elements twice. Each reader gives the gradient behind the ReLU, and x - mean.
template <class T, class First, class Again>
void differentiate(const BatchNormKernel<T>& kernel, const Lines& lines, const Normalization& norm,
                   const Affine& affine, const First& read_first, const Again& read_again, T* dx, float* dweight,
                   float* dbias) {
  const int64_t channels = kernel.channels;
  const auto sums = lines.sum([read_first](int64_t at, int64_t i) {
    const auto [gradient, centred] = read_first(at, i);
    return Lines::Terms{gradient, gradient * centred};
  });
  for (int64_t c = 0; c < channels; ++c) {
    dbias[c] = static_cast<float>(sums[c].first);
    dweight[c] = static_cast<float>(sums[c].second * inverse_deviation(norm, c));
  }

  std::vector<double> pooled(dbias, dbias + channels);  // then dweight, and then the rows
  pooled.insert(pooled.end(), dweight, dweight + channels);
  pooled.push_back(static_cast<double>(kernel.rows));
  if (norm.pool) norm.pool(pooled);
  const double count = pooled.back();
  const auto shifts = lines.spread([&](int64_t c) { return pooled[c] / count; });
  const auto slopes =
      lines.spread([&](int64_t c) { return pooled[channels + c] * inverse_deviation(norm, c) / count; });
  lines.each([read_again, dx, gain = affine.gain.data(), shift = shifts.data(), slope = slopes.data()](
                 int64_t at, int64_t i, int64_t /*block*/) {
    const auto [gradient, centred] = read_again(at, i);
    store(dx[at], (gradient - shift[i] - (centred * slope[i])) * gain[i]);
  });
}

}  // namespace

template <class T>
Moments BatchNormKernel<T>::moments(const T* x) const {
  // Sums are taken around the first row, so that a mean far from zero does not cancel the variance away.
  const Lines lines(cpu, rows, channels);
  const std::vector<float> pivots = lines.spread([&](int64_t c) { return widened(x[c]); });
  const auto sums = lines.sum([x, pivot = pivots.data()](int64_t at, int64_t i) {
    const float offset = widened(x[at]) - pivot[i];
    return Lines::Terms{offset, offset * offset};
  });
  Moments moments;
  const auto count = static_cast<double>(rows);
  for (int64_t c = 0; c < channels; ++c) {
    const double offset = sums[c].first / count;
    moments.mean.push_back(static_cast<float>(pivots[c] + offset));
    moments.variance.push_back(static_cast<float>(std::max((sums[c].second / count) - (offset * offset), 0.0)));
  }
  return moments;
}

template <class T>
void BatchNormKernel<T>::forward(const Normalization& norm, const T* x, T* y) const {
  const Lines lines(cpu, rows, channels);
  const Affine affine(lines, norm);
  lines.each([x, y, mean = affine.mean.data(), gain = affine.gain.data(), bias = affine.bias.data(),
              floor = affine.floor](int64_t at, int64_t i, int64_t /*block*/) {
    const float value = ((widened(x[at]) - mean[i]) * gain[i]) + bias[i];
    store(y[at], value <= floor ? 0 : value);
  });
}

template <class T>
void BatchNormKernel<T>::forward_joining(const Normalization& norm, const T* x, const T* shortcut, T* y) const {
  const Lines lines(cpu, rows, channels);
  const Affine affine(lines, norm);
  lines.each([x, shortcut, y, mean = affine.mean.data(), gain = affine.gain.data(), bias = affine.bias.data()](
                 int64_t at, int64_t i, int64_t /*block*/) {
    const float value = ((widened(x[at]) - mean[i]) * gain[i]) + bias[i] + widened(shortcut[at]);
    store(y[at], value <= 0 ? 0 : value);
  });
}

template <class T>
void BatchNormKernel<T>::backward(const Normalization& norm, const T* x, const T* dy, T* dx, float* dweight,
                                  float* dbias) const {
  const Lines lines(cpu, rows, channels);
  const Affine affine(lines, norm);
  const auto read = [x, dy, mean = affine.mean.data(), gain = affine.gain.data(), bias = affine.bias.data(),
                     floor = affine.floor](int64_t at, int64_t i) {
    const float centred = widened(x[at]) - mean[i];
    const float gradient = widened(dy[at]);
    return Lines::Terms{(centred * gain[i]) + bias[i] <= floor ? 0 : gradient, centred};
  };
  differentiate(*this, lines, norm, affine, read, read, dx, dweight, dbias);
}

template <class T>
void BatchNormKernel<T>::backward_joining(const Normalization& norm, const T* x, const T* y, const T* dy, T* dx,
                                          T* dshortcut, float* dweight, float* dbias) const {
  const Lines lines(cpu, rows, channels);
  const Affine affine(lines, norm);
  const auto read_first = [x, y, dy, dshortcut, mean = affine.mean.data()](int64_t at, int64_t i) {
    const float outer = widened(dy[at]);
    const float gradient = widened(y[at]) <= 0 ? 0 : outer;
    store(dshortcut[at], gradient);
    return Lines::Terms{gradient, widened(x[at]) - mean[i]};
  };
  const auto read_again = [x, dshortcut, mean = affine.mean.data()](int64_t at, int64_t i) {
    return Lines::Terms{widened(dshortcut[at]), widened(x[at]) - mean[i]};
  };
  differentiate(*this, lines, norm, affine, read_first, read_again, dx, dweight, dbias);
}

template struct BatchNormKernel<float>;
template struct BatchNormKernel<Bf16>;

}  // namespace core
