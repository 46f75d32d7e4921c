/* WIDTH doubles in one register. The build sets WIDTH for each CPU level.
   Every argument may be a number, which stands for that number in each lane. */
#if !defined(__GNUC__) && !defined(__clang__)
#error "fastlin's kernels need GCC or Clang. On Windows, add Visual Studio's Clang component."
#endif
#include <math.h>
#include <stdint.h>

/* An array that Dask or pickle has rebuilt inside a message may start at any byte. */
typedef double AnyDouble __attribute__((aligned(1)));
typedef float AnySingle __attribute__((aligned(1)));
typedef int32_t AnyInt __attribute__((aligned(1)));
typedef int64_t AnyLong __attribute__((aligned(1)));
typedef double Lanes __attribute__((vector_size(8 * WIDTH), aligned(1), may_alias));
typedef unsigned long long Bits __attribute__((vector_size(8 * WIDTH)));

#define splat(x) ((x) - (Lanes){0})
#define EACH(value) ({ Lanes each; for (int k = 0; k < WIDTH; k++) each[k] = (value); each; })
#define gather(p, i, step) EACH((p)[(i) + k * (step)])
#define load_doubles(p, i) (*(const Lanes *)((p) + (i)))
#define store_doubles(p, i, x) (*(Lanes *)((p) + (i)) = splat(x))
#define store_singles(p, i, x) for (int k = 0; k < WIDTH; k++) (p)[(i) + k] = (float)(x)[k]
#define where_less(a, b, x, y) ({ Bits less = (Bits)(splat(a) < splat(b)); \
    (Lanes)((less & (Bits)splat(x)) | (~less & (Bits)splat(y))); })
#define absolute(x) ((Lanes)((Bits)(x) & ~(Bits)splat(-0.0)))
#define bits_up(x) ((Lanes)((Bits)(x) << 52))
#define bits_down(x) ((Lanes)((Bits)(x) >> 52 | (Bits)splat(0x1p52)))
#define root(x) EACH(sqrt((x)[k]))
#define prefetch(p, i) __builtin_prefetch((p) + (i), 0, 2)
#define atomic_add(p, i, x) __atomic_fetch_add((int64_t *)(p) + (i), x, __ATOMIC_ACQ_REL)
#define atomic_read(p, i) __atomic_load_n((int64_t *)(p) + (i), __ATOMIC_ACQUIRE)
#ifdef _WIN32
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define give_way() SwitchToThread()
#else
#include <sched.h>
#define give_way() sched_yield()
#endif

#if WIDTH > 2 && defined(__x86_64__)
#include <immintrin.h>
#if WIDTH == 8
#define X86(name) (Lanes)_mm512_##name##_pd
#define load_singles(p, i) X86(cvtps)(_mm256_loadu_ps((p) + (i)))
#define load_bytes(p, i) X86(cvtepi32)(_mm256_cvtepu8_epi32(_mm_loadu_si64((p) + (i))))
#else
#define X86(name) (Lanes)_mm256_##name##_pd
#define load_singles(p, i) X86(cvtps)(_mm_loadu_ps((p) + (i)))
typedef int Word __attribute__((aligned(1), may_alias)); /* _mm_loadu_si32 needs a recent GCC */
#define load_bytes(p, i) X86(cvtepi32)(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(*(Word *)((p) + (i)))))
#endif
#define multiply_add(a, b, c) X86(fmadd)(splat(a), splat(b), splat(c))
#define larger(a, b) X86(max)(splat(a), splat(b))
#define smaller(a, b) X86(min)(splat(a), splat(b))
#else
#define load_singles(p, i) gather(p, i, 1)
#define load_bytes(p, i) gather(p, i, 1)
#if WIDTH == 2 && defined(__aarch64__)
#include <arm_neon.h>
#define multiply_add(a, b, c) (Lanes)vfmaq_f64(splat(c), splat(a), splat(b))
#else
#define multiply_add(a, b, c) (splat(a) * (b) + (c))
#endif
#define larger(a, b) where_less(b, a, a, b)
#define smaller(a, b) where_less(a, b, a, b)
#endif

/* The sums of neighbouring lanes: first those of a, then those of b. */
#if WIDTH == 8
#define EVERY_OTHER(k) k, k + 2, k + 4, k + 6, k + 8, k + 10, k + 12, k + 14
#elif WIDTH == 4
#define EVERY_OTHER(k) k, k + 2, k + 4, k + 6
#else
#define EVERY_OTHER(k) k, k + 2
#endif
#ifdef __clang__
#define SHUFFLE(a, b, k) __builtin_shufflevector(a, b, EVERY_OTHER(k))
#else
#define SHUFFLE(a, b, k) __builtin_shuffle(a, b, (Bits){EVERY_OTHER(k)})
#endif
static inline Lanes pair_sums(Lanes a, Lanes b) { return SHUFFLE(a, b, 0) + SHUFFLE(a, b, 1); }

static inline double total(Lanes x) {
    if (WIDTH > 4) x += EACH(x[(k ^ 4) % WIDTH]);
    if (WIDTH > 2) x += EACH(x[(k ^ 2) % WIDTH]);
    return x[0] + x[1];
}

#ifdef __x86_64__
/* On Windows __builtin_cpu_supports does not link, and cpuid.h clashes with intrin.h. */
#define CPUID(leaf) __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(leaf), "c"(0))
static inline int widest_lanes(void) {
    unsigned a, b, c, d, saved, fma_osxsave_avx = 1 << 12 | 1 << 27 | 1 << 28;
    CPUID(1);
    if ((c & fma_osxsave_avx) != fma_osxsave_avx) return 2;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0)); /* the registers the OS saves */
    CPUID(7); /* bit 5 of b is AVX2, and bit 16 is AVX-512F */
    if (!(b & 1 << 5) || (saved & 0x06) != 0x06) return 2;
    return (b & 1 << 16) && (saved & 0xe0) == 0xe0 ? 8 : 4;
}
#else
#define widest_lanes() 2
#endif
