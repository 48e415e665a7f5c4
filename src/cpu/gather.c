#include "cpu/gather.h"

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

void mxk_copy_lines(const uint8_t *source, int64_t source_pitch, uint8_t *target,
                    int64_t target_pitch, int64_t lines, int64_t bytes) {
#define COPY_SHORT(move) \
    copy_short_lines(source, source_pitch, target, target_pitch, lines, bytes, move)
    if (source_pitch == bytes && target_pitch == bytes)
        memcpy(target, source, (size_t)(lines * bytes));
    else if (bytes > 32)
        for (int64_t line = 0; line < lines; line++)
            memcpy(target + line * target_pitch, source + line * source_pitch, (size_t)bytes);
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

/* Offsets, and `stride`, count nibbles. */
static void copy_nibbles(const uint8_t *source, int64_t from, int64_t stride, uint8_t *target,
                         int64_t to, int64_t count) {
    if (stride == 1 && ((from | to | count) & 1) == 0) {
        memcpy(target + to / 2, source + from / 2, (size_t)count / 2);
        return;
    }
    for (const int64_t end = to + count; to < end; to++, from += stride) {
        const int low = (int)(from & 1);
        const int nibble = source[(from - low) / 2] >> 4 * low & 15;
        target[to / 2] = (uint8_t)(to & 1 ? target[to / 2] | nibble << 4 : nibble);
    }
}

/* An area whose lines and columns are evenly spaced. It goes to column `at` of `target`. */
static void gather_even(const mxk_microkernels *kernels, const mxk_plane *plane, mxk_area area,
                        uint8_t *target, int64_t pitch, int64_t at) {
    const int64_t offset = mxk_plane_offset(plane, area.line, area.column);
    const int64_t down = plane->lines.stride[0], across = plane->columns.stride[0];
    if (plane->bits == 4) {
        for (int64_t line = 0; line < area.lines; line++)
            copy_nibbles(plane->data, offset + line * down, across, target + line * pitch, at,
                         area.columns);
        return;
    }

    const int size = plane->bits / 8;
    const uint8_t *source = plane->data + offset * size;
    target += at * size;
    if (across == 1)
        mxk_copy_lines(source, down * size, target, pitch, area.lines, area.columns * size);
    else if (down == 1 && area.lines > 1)
        kernels->transpose(source, across * size, target, pitch, area.columns, area.lines, size);
    else
        for (int64_t line = 0; line < area.lines; line++)
            mxk_copy_lines(source + line * down * size, across * size, target + line * pitch, size,
                           area.columns, size);
}

void mxk_gather(const mxk_microkernels *kernels, const mxk_plane *plane, mxk_area area,
                uint8_t *target, int64_t pitch) {
    mxk_area part;
    for (int64_t line = 0; line < area.lines; line += part.lines) {
        part.line = area.line + line;
        part.lines = mxk_min(area.lines - line, mxk_dims_run(&plane->lines, part.line));
        for (int64_t at = 0; at < area.columns; at += part.columns) {
            part.column = area.column + at;
            part.columns = mxk_min(area.columns - at, mxk_dims_run(&plane->columns, part.column));
            gather_even(kernels, plane, part, target + line * pitch, pitch, at);
        }
    }
}
