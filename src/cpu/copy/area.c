#include "cpu/copy/area.h"

#include "cpu/copy/strided_2d.h"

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
    const mxk_strided_2d strided = {plane->data + offset * size, down * size, across * size};
    const mxk_strided_2d dense = {flat + at * size, pitch, size};
    mxk_copy_2d(kernels, gathers ? strided : dense, gathers ? dense : strided, area.lines,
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

void mxk_read_area(const mxk_microkernels *kernels, const mxk_plane *plane, mxk_area area,
                   uint8_t *target, int64_t pitch) {
    move(kernels, plane, area, target, pitch, true);
}

void mxk_write_area(const mxk_microkernels *kernels, const mxk_plane *plane, mxk_area area,
                    const uint8_t *source, int64_t pitch) {
    move(kernels, plane, area, (uint8_t *)source, pitch, false);
}
