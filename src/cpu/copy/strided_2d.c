#include "cpu/copy/strided_2d.h"

#include "core/common.h"

/* Two moves of a fixed size, which may overlap, cover any length up to twice that size. */
MXK_INLINE void copy_short_lines(const uint8_t *source, int64_t source_pitch, uint8_t *target,
                                 int64_t target_pitch, int64_t lines, int64_t bytes, int move) {
    for (int64_t line = 0; line < lines; line++) {
        const uint8_t *from = source + line * source_pitch;
        uint8_t *to = target + line * target_pitch;
        memcpy(to, from, (size_t)move);
        if (bytes != move) memcpy(to + bytes - move, from + bytes - move, (size_t)move);
    }
}

/* Lines that are too short to repay a call, in moves of 32 bytes. The last backs up to fit. */
static void copy_medium_lines(const uint8_t *source, int64_t source_pitch, uint8_t *target,
                              int64_t target_pitch, int64_t lines, int64_t bytes) {
    enum { MOVE = 32 };
    for (int64_t line = 0; line < lines; line++) {
        const uint8_t *from = source + line * source_pitch;
        uint8_t *to = target + line * target_pitch;
        for (int64_t at = 0; at < bytes - MOVE; at += MOVE) {
            memcpy(to + at, from + at, MOVE);
            __asm__(""); /* or the compiler makes this loop a call again */
        }
        memcpy(to + bytes - MOVE, from + bytes - MOVE, MOVE);
    }
}

/* Even a few whole cache lines go to memcpy, whose wider moves measured faster from DRAM. */
void mxk_copy_lines(const uint8_t *source, int64_t source_pitch, uint8_t *target,
                    int64_t target_pitch, int64_t lines, int64_t bytes) {
#define COPY_SHORT(move) \
    copy_short_lines(source, source_pitch, target, target_pitch, lines, bytes, move)
    if (source_pitch == bytes && target_pitch == bytes)
        memcpy(target, source, (size_t)(lines * bytes));
    else if (bytes > 256 || bytes % MXK_CACHE_LINE == 0)
        for (int64_t line = 0; line < lines; line++)
            memcpy(target + line * target_pitch, source + line * source_pitch, (size_t)bytes);
    else if (bytes > 32)
        copy_medium_lines(source, source_pitch, target, target_pitch, lines, bytes);
    else if (bytes >= 16)
        COPY_SHORT(16);
    else if (bytes >= 8)
        COPY_SHORT(8);
    else if (bytes >= 4)
        COPY_SHORT(4);
    else if (bytes >= 2)
        COPY_SHORT(2);
    else
        COPY_SHORT(1);
#undef COPY_SHORT
}

void mxk_pad_lines(uint8_t *data, int64_t pitch, int64_t lines, int64_t bytes, int padding) {
    enum { MOST = 64 };
    uint8_t pattern[MOST];
    if (bytes == pitch) return;
    if (pitch - bytes > MOST || pitch <= MOST)
        memset(data, padding, (size_t)(lines * pitch));
    else
        copy_short_lines(memset(pattern, padding, MOST), 0, data + pitch - MOST, pitch, lines, MOST,
                         MOST);
}

void mxk_copy_2d(const mxk_microkernels *kernels, mxk_strided_2d from, mxk_strided_2d to,
                 int64_t lines, int64_t columns, int size) {
    enum { SHORT = 16 }; /* elements, too few to be worth a call */
    const bool transposes = lines > 1 && size <= 8;
    if (from.across == size && to.across == size)
        mxk_copy_lines(from.data, from.down, to.data, to.down, lines, columns * size);
    else if (from.across == 0 && to.across == size && columns >= SHORT)
        for (int64_t line = 0; line < lines; line++)
            kernels->fill(to.data + line * to.down, from.data + line * from.down, size, columns);
    else if (transposes && from.down == size && to.across == size)
        kernels->transpose(from.data, from.across, to.data, to.down, columns, lines, size);
    else if (transposes && from.across == size && to.down == size)
        kernels->transpose(from.data, from.down, to.data, to.across, lines, columns, size);
    else if (columns < SHORT && columns < lines)
        for (int64_t column = 0; column < columns; column++)
            mxk_copy_lines(from.data + column * from.across, from.down,
                           to.data + column * to.across, to.down, lines, size);
    else
        for (int64_t line = 0; line < lines; line++)
            mxk_copy_lines(from.data + line * from.down, from.across, to.data + line * to.down,
                           to.across, columns, size);
}
