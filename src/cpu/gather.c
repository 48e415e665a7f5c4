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

/* Elements that are evenly spaced, by these many bytes. */
typedef struct lattice {
    uint8_t *data;
    int64_t down, across;
} lattice;

static void copy_lattice(const mxk_microkernels *kernels, lattice from, lattice to, int64_t lines,
                         int64_t columns, int size) {
    if (from.across == size && to.across == size)
        mxk_copy_lines(from.data, from.down, to.data, to.down, lines, columns * size);
    else if (lines > 1 && from.down == size && to.across == size)
        kernels->transpose(from.data, from.across, to.data, to.down, columns, lines, size);
    else if (lines > 1 && from.across == size && to.down == size)
        kernels->transpose(from.data, from.down, to.data, to.across, lines, columns, size);
    else
        for (int64_t line = 0; line < lines; line++)
            mxk_copy_lines(from.data + line * from.down, from.across, to.data + line * to.down,
                           to.across, columns, size);
}

/* An area whose lines and columns are evenly spaced. In `flat`, it starts at column `at`. */
static void move_even(const mxk_microkernels *kernels, const mxk_plane *plane, mxk_area area,
                      uint8_t *flat, int64_t pitch, int64_t at, bool gathers) {
    const int64_t offset = mxk_plane_offset(plane, area.line, area.column);
    const int64_t down = plane->lines.stride[0], across = plane->columns.stride[0];
    if (plane->bits == 4) {
        for (int64_t line = 0; line < area.lines; line++)
            copy_nibbles(plane->data, offset + line * down, across, flat + line * pitch, at,
                         area.columns);
        return;
    }

    const int size = plane->bits / 8;
    const lattice strided = {plane->data + offset * size, down * size, across * size};
    const lattice dense = {flat + at * size, pitch, size};
    copy_lattice(kernels, gathers ? strided : dense, gathers ? dense : strided, area.lines,
                 area.columns, size);
}

static void move(const mxk_microkernels *kernels, const mxk_plane *plane, mxk_area area,
                 uint8_t *flat, int64_t pitch, bool gathers) {
    mxk_area part;
    for (int64_t line = 0; line < area.lines; line += part.lines) {
        part.line = area.line + line;
        part.lines = mxk_min(area.lines - line, mxk_dims_run(&plane->lines, part.line));
        for (int64_t at = 0; at < area.columns; at += part.columns) {
            part.column = area.column + at;
            part.columns = mxk_min(area.columns - at, mxk_dims_run(&plane->columns, part.column));
            move_even(kernels, plane, part, flat + line * pitch, pitch, at, gathers);
        }
    }
}

void mxk_gather(const mxk_microkernels *kernels, const mxk_plane *plane, mxk_area area,
                uint8_t *target, int64_t pitch) {
    move(kernels, plane, area, target, pitch, true);
}

void mxk_scatter(const mxk_microkernels *kernels, const mxk_plane *plane, mxk_area area,
                 const uint8_t *source, int64_t pitch) {
    move(kernels, plane, area, (uint8_t *)source, pitch, false);
}
