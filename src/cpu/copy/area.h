/* Between strided memory and flat memory, so that the micro-kernels need handle only the latter. */
#ifndef MXKIT_CPU_COPY_AREA_H
#define MXKIT_CPU_COPY_AREA_H

#include "core/dims.h"
#include "cpu/microkernels.h"

typedef struct mxk_area {
    int64_t line, lines;
    int64_t column, columns;
} mxk_area;

/* Copies an area of a plane to dense lines that start `pitch` bytes apart. */
void mxk_read_area(const mxk_microkernels *kernels, const mxk_plane *plane, mxk_area area,
                   uint8_t *target, int64_t pitch);

/* The reverse, for elements of whole bytes. */
void mxk_write_area(const mxk_microkernels *kernels, const mxk_plane *plane, mxk_area area,
                    const uint8_t *source, int64_t pitch);

#endif
