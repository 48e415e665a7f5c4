/* Linkage of the public functions. */
#ifndef MXKIT_EXPORT_H
#define MXKIT_EXPORT_H

#ifdef __cplusplus
#define MXK_API extern "C" __attribute__((visibility("default")))
#else
#define MXK_API __attribute__((visibility("default")))
#endif

#endif
