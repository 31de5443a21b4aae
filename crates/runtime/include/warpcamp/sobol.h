// cuRAND's quasi-random numbers: Sobol's sequence, in Gray-code order. Each dimension has the next
// primitive polynomial. Its first direction numbers are drawn at random, where cuRAND has Joe and
// Kuo's, so only the first two dimensions give cuRAND's own numbers.
#pragma once
#pragma GCC system_header
#include <warpcamp/random.h>

typedef unsigned curandDirectionVectors32_t[32];
typedef unsigned long long curandDirectionVectors64_t[64];

namespace warpcamp_random {

constexpr unsigned MAX_DIMENSIONS = 20000;

template <class Word>
struct Sobol {
  static constexpr int BITS = 8 * sizeof(Word);
  Word index, value, directions[BITS];

  __host__ __device__ void go_to(Word to) {
    index = to;
    value = 0;
    for (int bit = 0; bit < BITS; bit++) {
      if ((to ^ to >> 1) >> bit & 1) value ^= directions[bit];
    }
  }

  __host__ __device__ Word next() {
    const Word current = value;
    int bit = 0;
    while (bit < BITS - 1 && index >> bit & 1) bit++;
    value ^= directions[bit];
    index++;
    return current;
  }

  // The middle of the cell that the next number starts, which is never 0.
  __host__ __device__ double next_uniform() { return ldexp(double(next()) + 0.5, -BITS); }

  // By inverting the distribution, which keeps the sequence's evenness: Newton's method on the
  // logarithm of the tail, which is concave.
  __host__ __device__ double next_normal() {
    const double uniform = next_uniform();
    const double tail = fmax(fmin(uniform, 1 - uniform), ldexp(0.5, -BITS));
    double x = sqrt(-2 * log(2 * tail));
    for (int round = 0; round < 6; round++) {
      const double beyond = 0.5 * erfc(x * 0.7071067811865476);
      x += log(beyond / tail) * beyond * 2.5066282746310002 * exp(0.5 * x * x);
    }
    return uniform < 0.5 ? -x : x;
  }
};

// x to a power, modulo a polynomial over GF(2).
inline unsigned power_of_x(unsigned exponent, unsigned polynomial, int degree) {
  unsigned result = 1;
  for (int bit = degree - 1; bit >= 0; bit--) {
    unsigned square = 0;
    for (int term = degree - 1; term >= 0; term--) {
      square <<= 1;
      if (square >> degree) square ^= polynomial;
      if (result >> term & 1) square ^= result;
    }
    result = square << (exponent >> bit & 1);
    if (result >> degree) result ^= polynomial;
  }
  return result;
}

inline bool is_primitive(unsigned polynomial, int degree) {
  const unsigned order = (1u << degree) - 1;
  if (power_of_x(order, polynomial, degree) != 1) return false;
  unsigned rest = order;
  for (unsigned factor = 3; rest > 1; factor += 2) {
    if (factor * factor > rest) factor = rest;
    if (rest % factor) continue;
    if (power_of_x(order / factor, polynomial, degree) == 1) return false;
    while (rest % factor == 0) rest /= factor;
  }
  return true;
}

// Fills in the direction numbers of one dimension after another.
template <class Word>
void make_directions(Word* directions, unsigned dimensions) {
  constexpr int BITS = Sobol<Word>::BITS;
  for (int bit = 0; bit < BITS; bit++) directions[bit] = Word(1) << (BITS - 1 - bit);
  for (unsigned polynomial = 3; dimensions > 1; polynomial += 2) {
    const int degree = 31 - __builtin_clz(polynomial);
    if (!is_primitive(polynomial, degree)) continue;
    dimensions--;
    directions += BITS;
    for (int bit = 0; bit < degree; bit++) {
      directions[bit] = Word(warpcamp_mix(64ull * polynomial + bit) | 1) << (BITS - 1 - bit);
    }
    for (int bit = degree; bit < BITS; bit++) {
      directions[bit] = directions[bit - degree] >> degree;
      for (int back = 1; back <= degree; back++) {
        if (polynomial >> (degree - back) & 1) directions[bit] ^= directions[bit - back];
      }
    }
  }
}

}  // namespace warpcamp_random

#define WARPCAMP_RANDOM static __host__ __device__ inline
#define WARPCAMP_SOBOL(State, Word)                                                                \
  struct State : warpcamp_random::Sobol<Word> {};                                                  \
  typedef State State##_t;                                                                         \
  WARPCAMP_RANDOM void curand_init(const Word* directions, Word offset, State* state) {            \
    for (int bit = 0; bit < State::BITS; bit++) state->directions[bit] = directions[bit];          \
    state->go_to(offset);                                                                          \
  }                                                                                                \
  WARPCAMP_RANDOM void skipahead(Word count, State* state) { state->go_to(state->index + count); } \
  WARPCAMP_RANDOM Word curand(State* state) { return state->next(); }                              \
  WARPCAMP_RANDOM float curand_uniform(State* state) { return state->next_uniform(); }             \
  WARPCAMP_RANDOM double curand_uniform_double(State* state) { return state->next_uniform(); }     \
  WARPCAMP_RANDOM float curand_normal(State* state) { return state->next_normal(); }               \
  WARPCAMP_RANDOM double curand_normal_double(State* state) { return state->next_normal(); }
WARPCAMP_SOBOL(curandStateSobol32, unsigned)
WARPCAMP_SOBOL(curandStateSobol64, unsigned long long)
#undef WARPCAMP_SOBOL
#undef WARPCAMP_RANDOM
