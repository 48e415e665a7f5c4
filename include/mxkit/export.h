/* Attributes of the public functions. */
#ifndef MXKIT_EXPORT_H
#define MXKIT_EXPORT_H

#ifdef __cplusplus
#define MXK_API extern "C" __attribute__((visibility("default")))
#else
#define MXK_API __attribute__((visibility("default")))
#endif

/* The first argument is only kept, so GCC need not warn when it points to an unwritten output. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__)
#define MXK_KEEPS_POINTER __attribute__((access(none, 1)))
#else
#define MXK_KEEPS_POINTER
#endif

#endif
