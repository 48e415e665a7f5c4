#include "checkasm.h"

void check_transpose(const mxk_microkernels *reference, const mxk_microkernels *tier, int length) {
    const int size = 1 << random_below(4), other = random_between(1, 70);
    const int64_t rows = random_below(2) ? length : other, columns = length + other - rows;
    const int64_t source_pitch = columns * size + random_below(9),
                  target_pitch = rows * size + random_below(9);
    const int64_t source_bytes = (rows - 1) * source_pitch + columns * size;
    const int64_t target_bytes = (columns - 1) * target_pitch + rows * size;
    uint8_t *source = guarded(source_bytes), *expected = guarded(target_bytes),
            *got = guarded(target_bytes);
    random_bytes(source, source_bytes);
    reference->transpose(source, source_pitch, expected, target_pitch, rows, columns, size);
    tier->transpose(source, source_pitch, got, target_pitch, rows, columns, size);
    assert_bytes(got, expected, target_bytes, "transposed elements");
}
